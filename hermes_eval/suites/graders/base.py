"""What a grader is given and what it returns."""

import json
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from hermes_tool_policy.common.yamlfile import Node

from ...grading.results import Verdict
from ...trials import processes
from ...trials.folders import Folders
from ...trials.folders import first_few as first_few
from ...trials.sandbox import Sandbox
from ...trials.trace import Trace
from ..registry import UserFunction

T = TypeVar("T")


@dataclass
class GradingContext:
    """A finished attempt, before its folders are removed."""

    trace: Trace
    folders: Folders
    timeout_s: float  # for each command or function
    stop: threading.Event
    sandbox: Sandbox | None = None  # the agent's, if one ran

    def shell(self, command: str) -> processes.ProcessResult:
        """Run a command in the workspace. It may run an agent's files, so it is confined, without network or keys."""
        words = ["sh", "-c", command]
        if not self.sandbox:
            env = {**os.environ, "TMPDIR": str(self.folders.tmp)}
            return processes.run(words, self.folders, env, self.timeout_s, self.stop)
        confined = self.sandbox.wrap(words, self.folders, network=False)
        result = processes.run(confined, self.folders, processes.clean_env(self.folders), self.timeout_s, self.stop)
        self.trace.removed_links += self.folders.remove_unsafe_entries()
        return result

    def call(self, function: UserFunction) -> Any:
        """Call a user's function with a copy of the trace. Raises what the function raises, or TimeoutError."""
        trace = self.trace.to_json()
        return call_with_limit(lambda: function(trace), self.timeout_s, self.stop)


@dataclass(frozen=True)
class Grader:
    """One grader of a task, with its options read."""

    name: str
    grade: Callable[[GradingContext], Verdict]
    judged_by: str = "built-in"
    needs_agent: bool = False
    sees_trial: bool = True
    hard: bool = False
    tools: tuple[str, ...] = ()  # the tool names that it mentions
    rubric: str | None = None  # what the judge is asked when `grade` cannot tell
    may_abstain: bool = False  # whether no verdict is "not checked", which does not block the trial


def call_with_limit(function: Callable[[], T], limit_s: float, stop: threading.Event) -> T:
    """Call a function in a thread, which is abandoned when the time is up (TimeoutError) or `stop` is set (Stopped)."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # also sys.exit
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    deadline = time.monotonic() + limit_s
    while thread.is_alive() and time.monotonic() < deadline and not stop.is_set():
        thread.join(0.05)
    if stop.is_set():  # Ctrl-C also reaches the programs that a grader started, so its result is void
        raise processes.Stopped
    if not future.done():
        raise TimeoutError(f"no result within {limit_s:g} s")
    return future.result()


def prose(node: Node) -> list[str]:
    """Read lines of prose from YAML, which makes a mapping of a line that has a colon. Such a line is kept as JSON."""
    items = [node] if isinstance(node.value, dict) else node.sequence()
    lines = [one.value if isinstance(one.value, str) else json.dumps(one.data(), ensure_ascii=False) for one in items]
    return [line.strip() for line in lines if line.strip()]


def found_any(items: list[str], *, wanted: bool, verb: str, otherwise: str) -> Verdict:
    """Pass if there are items and they are `wanted`, or none and they are not. The detail lists them after `verb`."""
    if items:
        return wanted, f"{verb} {first_few(items)}"
    return not wanted, otherwise
