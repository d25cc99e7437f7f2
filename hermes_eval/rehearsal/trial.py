"""Play one recording to one arm, and grade the result as a production run is graded."""

import shlex
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask
from hermes_tool_policy.engine.tools import RUN_CODE
from hermes_tool_policy.manifest.presets import only_reads

from ..grading.attempt import AttemptTranscript
from ..grading.calls import ToolCall
from ..grading.expect import COMMAND_LIMIT_S, entry_name, exit_verdict
from ..grading.grade import Grade, grade_attempt
from ..grading.results import Check, Finding, Verdict
from ..hermes.transcript import read_transcript
from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun, texts
from ..trials import processes
from ..trials.folders import Folders, fill
from ..trials.player import Playback, Player
from ..trials.tape import RecordedCall, Tape
from ..trials.trace import Json, Trace
from .arms import Arm
from .recordings import RecordedJob, Recording
from .results import Trial

SHORTEST_LIMIT_S = 600
SLOWER_AT_MOST = 10  # a trial may take this many times as long as the real run
_COPIED = ("skills", "memories", "plugins", "SOUL.md")  # the trial has its own, which may be the candidate's


@dataclass(frozen=True)
class _Task:
    """A trial's limit of time. Its prompt, toolsets and turns are the job's, and Hermes finds them itself."""

    timeout_s: float
    input: str = ""
    toolsets: list[str] = field(default_factory=list)
    max_turns: int = 0


@dataclass
class Played:
    """A trial, with what the judge still needs. Both are None if the trial could not be run."""

    trial: Trial
    attempt: AttemptTranscript | None = None
    grade: Grade | None = None
    warnings: list[str] = field(default_factory=list)


def play(
    recorded: RecordedJob, recording: Recording, arm: Arm, allowed_commands: tuple[str, ...], stop: threading.Event
) -> Played:
    """Run one trial and grade it, but for the judge's part. Raises Stopped if `stop` is set meanwhile."""
    playback = Playback(
        tape=recording.tape,
        start=_start(recorded, recording, arm),
        allowed_commands=allowed_commands,
        visible=_visible(recorded, recording.tape, arm),
        access_of=arm.access_of,
    )
    task = _Task(max(SHORTEST_LIMIT_S, SLOWER_AT_MOST * (recording.run.wall_s or 0)))
    trace = Trace()
    try:
        with Folders() as folders:
            player = Player(playback, folders, arm.agent.sandbox)
            warnings = arm.agent.run(task, folders, trace, stop, player)
            if trace.error:
                return Played(Trial(error=mask(trace.error)))
            played = _grade(recorded, recording, trace, player, folders, stop)
            played.warnings = [mask(warning).replace(str(folders.home), "~") for warning in warnings]
            return played
    except OSError as error:
        return Played(Trial(error=mask(f"the trial could not be run: {error}")))


def _start(recorded: RecordedJob, recording: Recording, arm: Arm) -> Json:
    """Say how Hermes is to start the job, with the candidate's prompt if there is one."""
    if recorded.cron:
        job = recorded.cron | {"prompt": arm.prompt or recorded.cron["prompt"]}
        return {"job": job, "data_before": recording.data_before, "data_after": recording.data_after}
    card = dict(recorded.card or {})
    card["body"] = arm.prompt or card["body"]
    return {"card": card}


def _visible(recorded: RecordedJob, tape: Tape, arm: Arm) -> list[Path]:
    """List the real paths that a trial sees: what the run touched, the job's folder, and what its `check` names."""
    more = [RecordedCall("terminal", {"command": recorded.expect.check or ""}, "")] if recorded.expect.check else []
    if recorded.cron and recorded.cron.get("workdir"):
        more.append(RecordedCall("search_files", {"path": recorded.cron["workdir"]}, ""))
    snapshot = arm.copy.snapshot
    paths = []
    for path in replace(tape, calls=[*tape.calls, *more]).touched_paths():
        parts = (snapshot.name_in_home(path.resolve()) or Path()).parts
        is_workspace = parts[:1] == ("kanban",) and "workspaces" in parts
        is_copied = bool(parts) and parts[0] in _COPIED
        if is_workspace or not (is_copied or snapshot.is_private(path.resolve())):
            paths.append(path)
    return paths


def _grade(
    recorded: RecordedJob, recording: Recording, trace: Trace, player: Player, folders: Folders, stop: threading.Event
) -> Played:
    record = (trace.vector or {}) | {"profile": "default"}
    run = StoredRun.of(record)
    transcript = read_transcript(Home(folders.hermes_home), run)
    finished = trace.graders[0]
    if transcript.missing and finished.passed:
        return Played(Trial(error=mask(f"its transcript cannot be read: {transcript.missing}")))
    attempt = replace(recorded.attempt_in(transcript), end_reason=str(record.get("end_reason") or ""))
    trial = Trial(answer=attempt.full_answer, call_counts=player.counts, refused=[mask(one) for one in player.refused])
    for call in transcript.calls:
        trial.calls.append({key: getattr(call, key) for key in ("tool", "arguments", "result", "status")})
    trial.acted = any(_acts(call, player) for call in attempt.work_calls)
    trial.files = {mask(path): mask(content) for path, content in player.files.texts().items()}
    trial.cost, trial.seconds = trace.cost, run.wall_s
    sent, received = run.metric("input_tokens"), run.metric("output_tokens")
    if sent is not None and received is not None:
        trial.tokens = sent + received

    reasons = [one for one in texts(record.get("failed_reasons")) if one not in ("expectation", TOOL_ERRORS)]
    if not finished.passed:
        trial.findings.append(Finding("ended_badly", mask(finished.detail)))
    elif recorded.card and not attempt.closed_as_done:
        trial.findings.append(Finding("card_not_completed", "the worker blocked its card or left it open"))
    elif run.labels.result == ENDED_BADLY and reasons:
        trial.findings.append(Finding("ended_badly", ", ".join(reasons)))
    elif attempt.answer.startswith("[CRON_FAILURE]"):
        trial.findings.append(Finding("ended_badly", "the agent reported [CRON_FAILURE]"))

    # The job's history is that of its real prompt, and must count for a candidate prompt too.
    as_the_job = replace(attempt, task=recording.attempt.task, task_data=recording.attempt.task_data)
    grade = grade_attempt(as_the_job, recorded.expect, recorded.good, recording.previous)
    for path in recorded.expect.files_updated:
        verdict = _file_verdict(recording.tape.absolute(path), attempt, player)
        grade.checks.append(Check.of("expectation", entry_name("files_updated", path), verdict))
    if recorded.expect.check:
        verdict = _check_verdict(recorded.expect.check, attempt, player, folders, stop)
        grade.checks.append(Check.of("expectation", entry_name("check", recorded.expect.check), verdict))
    return Played(trial, attempt, grade)


def _acts(call: ToolCall, player: Player) -> bool:
    """Tell whether a call worked, and would have changed something in a real run."""
    if call.tool == "terminal":
        return call.ok and not only_reads(str(call.arguments.get("command")))
    return call.ok and player.playback.access_of(call.tool) != "read"


def _file_verdict(path: str, attempt: AttemptTranscript, player: Player) -> Verdict:
    """Pass a file of `files_updated` that the agent wrote. What a program would have written cannot be known."""
    content = player.files.texts().get(path)
    if content is not None:
        return bool(content), f"it wrote {len(content)} characters"
    for call in attempt.calls:
        if call.tool in RUN_CODE and _acts(call, player):
            return None, "a program that was answered from the tape may have written it"
    return False, f"{path} was not written"


def _check_verdict(
    command: str, attempt: AttemptTranscript, player: Player, folders: Folders, stop: threading.Event
) -> Verdict:
    """Run the job's `check` in the sandbox, without network, on the answer and the files that the agent wrote."""
    fill(folders.tmp, {"answer": attempt.full_answer.encode(errors="replace").decode() + "\n"})
    redirected, _ = player.files.redirect(command, player.tape.cwd)
    answer, cwd, home = map(shlex.quote, (str(folders.tmp / "answer"), player.tape.cwd, player.tape.home))
    script = f"exec < {answer}; export HOME={home}; cd {cwd} 2> /dev/null\n{redirected}"
    # A sandbox of its own, because the mount points that the agent's has left in the trial's home would be in the way.
    sandbox = player.sandbox.as_the_user(Path("/"), [])
    words = sandbox.wrap(["sh", "-c", script], folders, network=False)
    process = processes.run(words, folders, processes.clean_env(folders), COMMAND_LIMIT_S, stop)
    if process.code is None or process.code in (126, 127) or process.stderr.startswith("bwrap:"):
        return None, f"the command could not run in the sandbox: {process.last_words()}"
    return exit_verdict(process.code, process.stdout + process.stderr)
