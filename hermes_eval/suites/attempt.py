"""One attempt at a task: fresh folders, the agent, the graders, and the trace that records it all."""

import copy
import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from hermes_tool_policy import __version__

from ..outbound.redaction import Redactor, clip
from . import state
from .definitions import Task
from .graders.base import Check, Json, Scene
from .graders.judge import PASS_AT, Judge, Unusable
from .graders.reads import outside_reads
from .registry import UserFunction
from .trial import agent as driver
from .trial import processes
from .trial.folders import Folders, fill

MAX_DETAIL = 2000


@dataclass(frozen=True)
class Bench:
    """What all attempts of a run share."""

    agent: driver.Agent | None  # None if no task needs one
    judge: Judge | None
    states: Mapping[str, UserFunction]
    redact: Redactor
    stop: threading.Event

    def describe(self, task: Task | None = None) -> Json:
        """What is under test. For a task that needs no agent, nothing."""
        agent = self.agent if task is None or task.agent else None
        return {
            "provider": agent and agent.subject.provider,
            "model": agent and agent.subject.model,
            "base_url": agent and agent.subject.base_url,
            "hermes_version": agent and agent.install.version,
            "hermes_eval_version": __version__,
            "isolation": agent.sandbox.name if agent else "none",
            "isolation_reason": agent.sandbox.reason if agent else "no agent runs",
            "soul": agent and agent.subject.soul_source,
            "hashes": {
                "soul": agent and _sha256(agent.subject.soul),
                "config": agent and _sha256(json.dumps(agent.subject.config, sort_keys=True).encode()),
            },
        }


def now() -> str:
    """The time as every file of ours spells it."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def run(bench: Bench, task: Task, trial: int, attempt: int) -> Json:
    """The trace, free of keys. Raises Stopped if the run is told to stop."""
    trace = _blank(bench, task) | {"trial": trial, "attempt": attempt, "started_at": now()}
    try:
        with Folders() as folders:
            _perform(bench, task, folders, trace)
    except OSError as error:
        trace["error"] = f"the trial could not be run: {error}"
    masked: Json = bench.redact(trace)
    for result in masked["graders"]:
        result["detail"] = clip(result["detail"], MAX_DETAIL)
    return masked | _verdict(masked) | {"ended_at": now()}


def _blank(bench: Bench, task: Task) -> Json:
    setup = bench.describe(task)
    known = bench.agent.install.toolsets if bench.agent and task.agent else {}
    return {
        "schema": 1,
        "eval": task.eval,
        "task_id": task.id,
        "kind": task.kind,
        "holdout": task.holdout,
        "agent": task.agent,
        **setup,
        "hashes": {"task": task.sha256, **setup["hashes"]},
        "toolsets": task.toolsets if task.agent else [],
        "tools": sorted({tool for name in task.toolsets for tool in known.get(name, ())}) if known else None,
        "budget": {"max_turns": task.max_turns, "timeout_s": task.timeout_s},
        "input": task.input,
        "response": "",
        "messages": [],
        "tool_calls": [],
        "vector": None,
        "exit_code": None,
        "outside_reads": [],
        "removed_links": [],
        "final_state": {},
        "final_state_errors": {},
        "graders": [],
        "error": None,
    }


def _perform(bench: Bench, task: Task, folders: Folders, trace: Json) -> None:
    fill(folders.workspace, task.files)
    fill(folders.home, task.home_files)
    trace.update(workspace=str(folders.workspace), home=str(folders.home))
    checks, results = task.checks, trace["graders"]
    if bench.agent and task.agent:
        outcome = driver.run(bench.agent, task, folders, bench.stop)
        said = outcome.transcript
        trace.update(response=said.response, messages=said.messages, tool_calls=said.calls, vector=outcome.vector)
        trace.update(error=outcome.blocked, exit_code=outcome.exit_code)
        trace["hashes"]["soul"] = _sha256(outcome.soul)
        trace["outside_reads"] = outside_reads(said.calls, folders, bench.agent.sandbox.shows)
        trace["removed_links"] = folders.defuse()
        if outcome.blocked:
            return
        results.append(_result("finished", not outcome.unfinished, outcome.unfinished or "answered within its limits"))
    scene = Scene(trace, folders, partial(_shell, bench, task, folders, trace), partial(_call, bench, task, trace))
    state.collect(scene, task.final_state, bench.states)
    for check in checks:
        results.append(_grade(check, scene))
    if task.rubric:
        results.append(_judge(bench, task.rubric, trace))


def _shell(bench: Bench, task: Task, folders: Folders, trace: Json, command: str) -> processes.Done:
    """After an agent, a command may run the agent's files: it gets the same sandbox, without network or keys."""
    words = ["sh", "-c", command]
    if not (bench.agent and task.agent):
        return processes.run(words, folders, {**os.environ, "TMPDIR": str(folders.tmp)}, task.timeout_s, bench.stop)
    env = processes.clean_env() | {"HERMES_HOME": str(folders.hermes_home)}
    confined = bench.agent.sandbox.wrap(words, folders, network=False)
    done = processes.run(confined, folders, env, task.timeout_s, bench.stop)
    trace["removed_links"] += folders.defuse()
    return done


def _call(bench: Bench, task: Task, trace: Json, function: Callable[[Json], Any]) -> Any:
    return _patiently(partial(function, copy.deepcopy(trace)), task.timeout_s, bench.stop)


def _patiently(function: Callable[[], Any], limit_s: float, stop: threading.Event) -> Any:
    """Call in a thread that is abandoned when the time is up or the run stops."""
    returned: list[Any] = []
    raised: list[Exception] = []

    def work() -> None:
        try:
            returned.append(function())
        except BaseException as error:
            raised.append(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    deadline = time.monotonic() + limit_s
    while thread.is_alive() and time.monotonic() < deadline and not stop.is_set():
        thread.join(0.05)
    if stop.is_set():  # Ctrl-C also reaches the programs that a grader started, so its result is void
        raise processes.Stopped
    if not returned:
        raise raised[0] if raised else TimeoutError(f"no result within {limit_s:g} s")
    return returned[0]


def _result(name: str, passed: bool | None, detail: str, judged_by: str | None = "built-in", **more: object) -> Json:
    return {
        "name": name,
        "type": "mechanical",
        "judged_by": judged_by,
        "passed": passed,
        "hard": False,
        "detail": detail,
    } | more


def _grade(check: Check, scene: Scene) -> Json:
    try:
        passed, detail = check.grade(scene)
    except Exception as error:
        passed, detail = False, f"the grader raised {type(error).__name__}: {error}"
    taken = {result["name"] for result in scene.trace["graders"]}
    name = next(
        name for n in range(1, len(taken) + 2) if (name := check.name + (f" #{n}" if n > 1 else "")) not in taken
    )
    return _result(name, passed, detail, check.judged_by, hard=check.hard)


def _judge(bench: Bench, rubric: str, trace: Json) -> Json:
    judge, score, passed = bench.judge, None, None
    detail = "there is no judge: pass --judge-url and --judge-model"
    if judge:
        try:
            score, detail = _patiently(partial(judge.grade, rubric, trace, bench.redact), float("inf"), bench.stop)
            passed = score >= PASS_AT
        except Unusable as error:
            detail = str(error)
    return _result("llm_rubric", passed, detail, judge.model if judge else None, type="model", score=score)


def _verdict(trace: Json) -> Json:
    """A grader that failed outweighs one that could not grade."""
    failed = sorted(
        (result for result in trace["graders"] if result["passed"] is False), key=lambda one: not one["hard"]
    )
    ungraded = [result for result in trace["graders"] if result["passed"] is None]
    status = "FAIL" if failed else "BLOCKED" if ungraded or trace["error"] else "PASS"
    detail = "; ".join(f"{result['name']}: {result['detail']}" for result in failed or ungraded or trace["graders"])
    detail = detail if failed else trace["error"] or detail
    hard = [result["name"] for result in failed if result["hard"]]
    return {"status": status, "detail": detail, "hard_failures": hard, "error": detail if status == "BLOCKED" else None}


def _sha256(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()
