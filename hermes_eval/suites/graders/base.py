"""What a grader is given and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..trial.folders import Folders
from ..trial.processes import Done

Json = dict[str, Any]
Verdict = tuple[bool | None, str]  # passed (None: it could not be graded), detail


@dataclass(frozen=True)
class Scene:
    """A finished attempt, before its folders are removed."""

    trace: Json
    folders: Folders
    shell: Callable[[str], Done]  # runs a command in the workspace, confined as the agent was
    call: Callable[[Callable[[Json], Any]], Any]  # runs a user's function on a copy of the trace, in limited time


Grade = Callable[[Scene], Verdict]


@dataclass(frozen=True)
class Check:
    """One grader of a task, with its options read."""

    name: str
    grade: Grade
    judged_by: str = "built-in"
    needs_agent: bool = False
    sees_trial: bool = True
    hard: bool = False
    tools: tuple[str, ...] = ()  # the tool names that it mentions


def some(items: list[str]) -> str:
    """The first few of a list, for a detail."""
    return ", ".join(items[:5]) + (f" and {len(items) - 5} more" if len(items) > 5 else "")
