"""What an attempt leaves behind: the values of its final state, and the graders of its workspace."""

import json
import os
import re
import stat
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from hermes_tool_policy.common.yamlfile import Node

from ...config import read_pattern
from ...grading.expect import exit_verdict
from ...grading.results import Verdict
from ...trials.folders import Folders, inside, names, read_text
from ...trials.trace import Json
from ..registry import UserFunction
from .base import Grader, GradingContext, first_few, found_any

CRON_STATE = ("cron_jobs", "cron_count", "cron_duplicates", "scripts")
BUILT_IN_STATE = (*CRON_STATE, "files", "file_count")
MAX_LISTED_FILES = 1000


def collect_final_state(context: GradingContext, sources: Mapping[str, UserFunction | str]) -> None:
    """Fill the trace's `final_state` with the built-in values and those of the user's functions and shell commands.

    A value that cannot be had is named in `final_state_errors` instead.
    """
    state, errors = context.trace.final_state, context.trace.final_state_errors
    workspace = context.folders.workspace
    files = [name for name in names(workspace) if inside(workspace, name) and os.path.isfile(workspace / name)]
    state.update(files=files[:MAX_LISTED_FILES], file_count=len(files))
    try:
        state.update(_cron_state(context.folders))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        errors.update(dict.fromkeys(CRON_STATE, f"cron/jobs.json is damaged: {error}"))
    for name, source in sources.items():
        try:
            value = _command_value(context, source) if isinstance(source, str) else context.call(source)
            state[name] = json.loads(json.dumps(value, default=str, allow_nan=False))
        except Exception as error:
            state.pop(name, None)
            errors[name] = f"{type(error).__name__}: {error}"


def _cron_state(folders: Folders) -> Json:
    stored = json.loads(read_text(folders.hermes_home, "cron/jobs.json") or "[]", parse_constant=str)
    jobs = stored["jobs"] if isinstance(stored, dict) else stored
    job_names = {str(job.get("name") or job.get("id")).strip().lower() for job in jobs}
    work = {json.dumps([job.get(key) for key in ("prompt", "script", "skills", "schedule")]) for job in jobs}
    scripts = dict.fromkeys(str(job["script"]).strip() for job in jobs if job.get("script"))
    return {
        "cron_jobs": jobs,
        "cron_count": len(jobs),
        "cron_duplicates": len(jobs) - min(len(job_names), len(work)),
        "scripts": [_script(name, folders) for name in scripts],
    }


def _script(name: str, folders: Folders) -> Json:
    """Describe a script that a job names. It counts as existing only in Hermes' `scripts` folder, where it can run."""
    folder = folders.hermes_home / "scripts"
    path = folders.home / name[2:] if name.startswith("~/") else folder / name
    exists = bool(inside(folder, path)) and os.path.isfile(path)
    executable = exists and bool(path.stat().st_mode & stat.S_IXUSR)
    return {"name": name, "path": str(path), "exists": exists, "executable": executable}


def _command_value(context: GradingContext, command: str) -> Any:
    """Run a command and return what it prints, parsed if it is JSON. Raises RuntimeError if the command fails."""
    process = context.shell(command)
    if process.code != 0:
        ending = "ran out of time" if process.code is None else f"exited with {process.code}"
        raise RuntimeError(f"the command {ending} {process.stderr.strip()}".strip())
    try:
        return json.loads(process.stdout)
    except ValueError:
        return process.stdout.strip()


def relative_path(node: Node, written: str) -> str:
    """Read a relative path, and refuse one that could lead out of its folder."""
    path = PurePosixPath(written.strip())
    if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0] == "~" or "\0" in written:
        raise node.error(f"{written!r} must be a relative path without `..`")
    return str(path)


def _pattern(node: Node) -> str:
    pattern = relative_path(node, node.text())
    if any("**" in part and part != "**" for part in pattern.split("/")):
        raise node.error("`**` must be a whole part of the path, as in docs/**/*.md")
    if re.search(r"\{.*,.*\}|^\$\{?HOME\b", pattern):
        raise node.error("braces and $HOME are not expanded: give each path in the workspace a grader of its own")
    return pattern


def _found(context: GradingContext, pattern: str) -> list[str]:
    workspace = context.folders.workspace
    paths = [workspace / pattern] if os.path.lexists(workspace / pattern) else sorted(workspace.glob(pattern))
    return [str(path.relative_to(workspace)) for path in paths if inside(workspace, path) and os.path.exists(path)]


def file_exists(node: Node) -> Grader:
    """Build the grader that passes if a file or directory of the given name or glob exists."""
    pattern = _pattern(node)

    def grade(context: GradingContext) -> Verdict:
        return found_any(_found(context, pattern), wanted=True, verb="found", otherwise="not in the workspace")

    return Grader(pattern, grade)


def file_absent(node: Node) -> Grader:
    """Build the grader that passes if nothing has the given name or glob. A link that was removed as unsafe counts."""
    pattern = _pattern(node)

    def grade(context: GradingContext) -> Verdict:
        links = [name for name in context.trace.removed_links if PurePosixPath(name).match(f"workspace/{pattern}")]
        return found_any(_found(context, pattern) + links, wanted=False, verb="found", otherwise="absent")

    return Grader(pattern, grade)


def file_matches(node: Node) -> Grader:
    """Build the grader that passes if a file of the given name or glob holds the pattern."""
    fields = node.fields(["path", "pattern"], ["path", "pattern"])
    path, pattern = _pattern(fields["path"]), read_pattern(fields["pattern"])

    def grade(context: GradingContext) -> Verdict:
        found = _found(context, path)
        for name in found:
            text = read_text(context.folders.workspace, name)
            if text is not None and pattern.search(text):
                return True, f"{name} matches"
        return False, f"no match in {first_few(found)}" if found else "not in the workspace"

    return Grader(f"{path} ~ {pattern.pattern}", grade)


def command_text(node: Node) -> str:
    """Read a shell command, and refuse an empty one."""
    if not node.text().strip() or "\0" in node.text():
        raise node.error("expected a shell command")
    return node.text().strip()


def check(node: Node) -> Grader:
    """Build the grader that passes if a shell command exits with 0."""
    command = command_text(node)

    def grade(context: GradingContext) -> Verdict:
        process = context.shell(command)
        if process.code and process.stderr.startswith("bwrap: "):
            return None, f"the sandbox did not start: {process.stderr.strip()}"
        printed = (process.stdout + process.stderr).strip()
        if process.code is None:
            return False, f"ran out of time: {printed}".removesuffix(": ")
        return exit_verdict(process.code, printed)

    return Grader(command.partition("\n")[0], grade)
