"""Check an attempt against its job's `expect`. The graders of suites reach their verdicts with the same functions."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

from hermes_tool_policy.engine.tools import names_tool

from ..scoring.settings import Expect
from .attempt import AttemptTranscript, Outline
from .results import Check, Verdict, one_line, quoted

COMMAND_LIMIT_S = 30
CLOCK_SLACK_S = 2  # some disks round a file's time down by this much
LATE_WRITE_S = 60  # a program that the agent started may finish its file a little after the answer


def entry_name(key: str, value: str) -> str:
    """Name one entry of `expect` for people, without its secrets."""
    return f"{key}: {one_line(value, 2000)}"


def pattern_verdict(pattern: re.Pattern[str], answer: str, *, wanted: bool) -> Verdict:
    """Pass an answer that holds the pattern, or one that lacks it if it is not `wanted`."""
    found = pattern.search(answer)
    if found:
        return wanted, f"found {found[0]!r}"
    return not wanted, "not in the answer"


def exit_verdict(code: int, printed: str) -> Verdict:
    """Pass a command that exited with 0. The detail has what it printed."""
    if printed.strip():
        return code == 0, f"exit {code}: {printed.strip()}"
    return code == 0, f"exit {code}"


def outline_checks(expect: Expect, outline: Outline, repeats_last: bool | None) -> list[Check]:
    """Check the entries that an outline is enough for. An edit of these applies to stored attempts too."""
    verdicts = {entry_name("tools", tool): _tool_verdict(tool, outline) for tool in expect.tools}
    if expect.min_tool_calls:
        enough = outline.calls >= expect.min_tool_calls
        verdicts[f"min_tool_calls: {expect.min_tool_calls}"] = (enough, f"it made {outline.calls}")
    if expect.must_report:
        verdicts["must_report"] = (True, "it reported")
        if outline.silent:
            verdicts["must_report"] = (False, "it answered [SILENT]")
    if expect.differs_from_last:
        verdicts["differs_from_last"] = _difference_verdict(outline, repeats_last)
    return [Check.of("expectation", name, verdict) for name, verdict in verdicts.items()]


def _tool_verdict(name: str, outline: Outline) -> Verdict:
    good = sum(count for tool, count in outline.worked.items() if names_tool(name, tool))
    bad = sum(count for tool, count in outline.failed.items() if names_tool(name, tool))
    if good:
        return True, f"{good} of {good + bad} calls worked"
    if bad:
        return False, f"{name} was called, but never worked"
    return False, f"{name} was not called"


def _difference_verdict(outline: Outline, repeats_last: bool | None) -> Verdict:
    if outline.silent:
        return None, "the answer is [SILENT]"
    if repeats_last is None:
        return None, "there is no earlier answer"
    if repeats_last:
        return False, "the answer is the same as the last one"
    return True, "the answer is new"


def answer_checks(expect: Expect, attempt: AttemptTranscript) -> list[Check]:
    """Check the patterns that the answer must hold or lack. A silent answer need hold none; see `must_report`."""
    checks = []
    for key, patterns in (("answer_matches", expect.answer_matches), ("answer_not_matches", expect.answer_not_matches)):
        for pattern in patterns:
            passed, detail = pattern_verdict(re.compile(pattern), attempt.full_answer, wanted=key == "answer_matches")
            if attempt.silenced_text is not None and key == "answer_matches":
                passed, detail = None, "the answer is [SILENT]"
            elif not passed and key == "answer_matches":
                detail = f"{detail} {quoted(attempt.full_answer)}"
            checks.append(Check.of("expectation", entry_name(key, pattern), (passed, detail)))
    return checks


def machine_checks(expect: Expect, attempt: AttemptTranscript, too_late: str | None) -> list[Check]:
    """Check the files and run the command. `too_late` says why the machine may no longer be as the attempt left it."""
    checks = []
    for path in expect.files_updated:
        checks.append(
            Check.of("expectation", entry_name("files_updated", path), _file_verdict(path, attempt, too_late))
        )
    if expect.check:
        verdict: Verdict = (None, f"too late to tell: {too_late}")
        if not too_late:
            verdict = _command_verdict(expect.check, attempt)
        checks.append(Check.of("expectation", entry_name("check", expect.check), verdict))
    return checks


def _file_verdict(written: str, attempt: AttemptTranscript, too_late: str | None) -> Verdict:
    """Pass a file that exists, is not empty, and was last changed during the attempt."""
    path = Path(os.path.expanduser(written))
    if not path.is_absolute():
        if attempt.workspace is None:
            return None, "the path is relative, and the attempt has no known working directory"
        if not os.path.isdir(attempt.workspace):
            return None, f"too late to tell: the workspace {attempt.workspace} is gone"
        path = attempt.workspace / path
    if attempt.started is None or attempt.ended is None:
        return None, "the attempt's times are not known"
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        if too_late:
            return None, f"too late to tell: {too_late}"
        return False, f"{path} does not exist"
    except OSError as error:
        return None, f"cannot look at {path}: {error.strerror}"
    changed = f"{datetime.fromtimestamp(status.st_mtime):%Y-%m-%d %H:%M:%S}"
    if status.st_mtime < attempt.started - CLOCK_SLACK_S:
        return False, f"{path} was last changed at {changed}, before the attempt began"
    if too_late and status.st_mtime > attempt.ended + CLOCK_SLACK_S:
        return None, f"too late to tell: {too_late}"
    if status.st_size == 0:
        return False, f"{path} is empty"
    if status.st_mtime > attempt.ended + LATE_WRITE_S:
        return None, f"too late to tell: {path} was changed at {changed}, after the attempt ended"
    return True, f"changed at {changed}"


def _command_verdict(command: str, attempt: AttemptTranscript) -> Verdict:
    """Run the user's command with the answer on its standard input. No text of the agent's becomes part of it."""
    folder = attempt.workspace
    workspace_is_gone = folder is not None and not os.path.isdir(folder)
    try:
        with tempfile.TemporaryDirectory() as empty_folder:
            if workspace_is_gone:
                folder = Path(empty_folder)
            code, printed, has_read = _run(command, attempt.full_answer, folder or Path.home())
    except OSError as error:
        return None, f"the command could not be started: {error}"
    if code is None:
        return None, f"the command ran out of time after {COMMAND_LIMIT_S} s"
    passed, detail = exit_verdict(code, printed)
    if code < 0 or code in (126, 127):
        return None, f"the command could not run: {detail}"
    is_about_answer = has_read and "No such file" not in printed
    if workspace_is_gone and not passed and not is_about_answer:  # Hermes deletes a done card's scratch workspace
        return None, f"too late to tell: the workspace {attempt.workspace} is gone; {detail}"
    return passed, detail


def _run(command: str, answer: str, folder: Path) -> tuple[int | None, str, bool]:
    """Return a command's exit code (None if it ran out of time), what it printed, and whether it read the answer."""
    with tempfile.TemporaryFile(buffering=0) as given, tempfile.TemporaryFile() as printed:
        given.write(answer.encode(errors="replace") + b"\n")
        given.seek(0)
        process = subprocess.Popen(
            ["/bin/sh", "-c", command], cwd=folder, stdin=given, stdout=printed, stderr=printed, start_new_session=True
        )
        try:
            code = process.wait(COMMAND_LIMIT_S)
        except subprocess.TimeoutExpired:
            code = None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        printed.seek(0)
        has_read = os.lseek(given.fileno(), 0, os.SEEK_CUR) > 0
        return code, printed.read(20_000).decode(errors="replace"), has_read
