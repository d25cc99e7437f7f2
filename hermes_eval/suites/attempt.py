"""Make one attempt at a task: create fresh folders, run the agent and the graders, and record a trace."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

from hermes_tool_policy.common.masking import mask_quotes
from hermes_tool_policy.common.words import clip

from ..grading.attempt import AttemptTranscript
from ..grading.chat import JudgeError
from ..grading.judge import PASS_AT, UNSURE_ABOVE, Judge
from ..trials.agent import Agent
from ..trials.folders import Folders, fill, first_few
from ..trials.player import Player
from ..trials.trace import ClaimsResult, GraderResult, RubricResult, Trace, masked, now
from .definitions import Task
from .graders.base import Grader, GradingContext, call_with_limit
from .graders.end_state import collect_final_state
from .graders.reads import outside_reads
from .registry import UserFunction

MAX_DETAIL = 2000
NO_GRADE = "the judge gave some attempts no grade, so their claims or rubrics are not checked; the report says why"


@dataclass(frozen=True)
class RunContext:
    """What all attempts of a run share."""

    agent: Agent | None  # None if no task needs one
    judge: Judge | None
    state_functions: Mapping[str, UserFunction]
    stop: threading.Event
    warnings: list[str]  # for the report


def run(context: RunContext, task: Task, trial: int, attempt: int) -> Trace:
    """Try the task once and return the trace, with secrets masked. Raises Stopped if the run is told to stop."""
    trace = Trace(eval=task.eval, task_id=task.id, kind=task.kind, holdout=task.holdout, agent=task.agent)
    trace.input, trace.trial, trace.attempt = task.input, trial, attempt
    trace.budget = {"max_turns": task.max_turns, "timeout_s": task.timeout_s}
    agent = context.agent if task.agent else None
    if agent:
        trace.conditions, trace.toolsets = agent.conditions(), task.toolsets
        trace.tools = agent.install.tools_of(task.toolsets)
    trace.conditions.hashes = {"task": task.sha256, **trace.conditions.hashes}
    try:
        with Folders() as folders:
            _run_and_grade(context, agent, task, folders, trace)
    except OSError as error:
        trace.error = f"the trial could not be run: {error}"
    seen = [trace.input, trace.response, *([call.arguments, call.result] for call in trace.tool_calls)]
    details = mask_quotes([result.detail for result in trace.graders], seen)
    for result, detail in zip(trace.graders, details, strict=True):
        result.detail = detail
    trace = masked(trace)
    for result in trace.graders:
        result.detail = clip(result.detail, MAX_DETAIL)  # after masking, which would miss half a key
    _set_verdict(trace)
    return trace


def _run_and_grade(context: RunContext, agent: Agent | None, task: Task, folders: Folders, trace: Trace) -> None:
    trace.workspace, trace.home = str(folders.workspace), str(folders.home)
    fill(folders.workspace, task.files)
    fill(folders.home, task.home_files)
    grading = GradingContext(trace, folders, task.timeout_s, context.stop)
    if agent:
        for warning in _run_agent(agent, task, folders, trace, context.stop):
            warning = warning.replace(str(folders.home), "~")  # so that all trials say the same
            if warning not in context.warnings:
                context.warnings.append(warning)
        trace.outside_reads = outside_reads(trace.tool_calls, folders, agent.sandbox.shows)
        trace.removed_links = folders.remove_unsafe_entries()
        grading.sandbox = agent.sandbox
    if trace.error:
        return
    collect_final_state(grading, {**context.state_functions, **task.final_state})
    for grader in task.graders:
        trace.graders.append(_grade(context, grader, grading))


def _run_agent(agent: Agent, task: Task, folders: Folders, trace: Trace, stop: threading.Event) -> list[str]:
    """Run Hermes and return its warnings. What a taped trial wrote ends up in the workspace, for the graders."""
    if not task.playback:
        return agent.run(task, folders, trace, stop)
    tape = task.playback.tape
    player = Player(task.playback, folders, agent.sandbox)
    for name, content in task.files.items():
        if not name.endswith("/"):
            player.files.put(tape.absolute(name), content)
            player.files.written.add(tape.absolute(name))
    warnings = agent.run(task, folders, trace, stop, player)
    folders.remove_unsafe_entries()  # so that no link leads these files out
    for path, content in player.files.texts().items():
        fill(folders.workspace, {path.removeprefix(f"{tape.cwd}/").lstrip("/"): content})
    if player.refused:
        warnings.append(f"{task.id}: not on its tape, and so not run: {first_few(player.refused)}")
    return warnings


def _grade(context: RunContext, grader: Grader, grading: GradingContext) -> GraderResult:
    """Run one grader, and the judge if it has a rubric and cannot tell. A name that is taken is numbered: `name #2`."""
    try:
        passed, detail = grader.grade(grading)
    except Exception as error:
        passed, detail = False, f"the grader raised {type(error).__name__}: {error}"
    taken = {result.name for result in grading.trace.graders}
    name, number = grader.name, 1
    while name in taken:
        number += 1
        name = f"{grader.name} #{number}"
    result = GraderResult(name=name, judged_by=grader.judged_by, passed=passed, hard=grader.hard, detail=detail)
    if not grader.rubric:
        return result
    if passed is not None:
        return ClaimsResult(**vars(result), checked=True)
    judged = replace(_judge(context, grader.rubric, grading.trace), name=name, hard=grader.hard)
    if not grader.may_abstain:
        return judged
    if judged.score is None or UNSURE_ABOVE < judged.score < PASS_AT:
        why = judged.detail if judged.score is None else f"the judge is unsure: {judged.detail}"
        result.detail = f"not checked: {detail}, and {why}"
        return ClaimsResult(**vars(result), checked=False)
    result.type, result.judged_by, result.passed = "model", judged.judged_by, judged.passed
    result.detail = f"the judge gave {judged.score:g}: {judged.detail}"
    return ClaimsResult(**vars(result), checked=True)


def _judge(context: RunContext, rubric: str, trace: Trace) -> RubricResult:
    judge, detail = context.judge, "there is no judge: pass --judge-url and --judge-model"
    result = RubricResult(name="llm_rubric", type="model", judged_by=None, passed=None, detail=detail, score=None)
    if judge:
        result.judged_by = judge.model
        attempt = AttemptTranscript(task=trace.input, calls=trace.tool_calls, answer=trace.response)
        try:
            score, reasoning = call_with_limit(lambda: judge.grade(rubric, attempt), math.inf, context.stop)
            result.score, result.passed, result.detail = score, score >= PASS_AT, reasoning
        except JudgeError as error:
            result.detail = str(error)
            if judge.calibration and judge.calibration.trusted and NO_GRADE not in context.warnings:
                context.warnings.append(NO_GRADE)
    return result


def _set_verdict(trace: Trace) -> None:
    """End the trace with its status and detail. A grader that failed outweighs one that could not grade."""
    failed = [result for result in trace.graders if result.passed is False]
    failed.sort(key=lambda result: not result.hard)
    ungraded = [result for result in trace.graders if result.passed is None and not result.not_checked]
    if not any(result.passed for result in trace.graders if result.name != "finished"):
        ungraded += [result for result in trace.graders if result.not_checked]  # a pass must rest on something
    trace.detail = "; ".join(f"{result.name}: {result.detail}" for result in failed or ungraded or trace.graders)
    if failed:
        trace.status, trace.error = "FAIL", None
    elif ungraded or trace.error:
        trace.status = "BLOCKED"
        trace.detail = trace.error = trace.error or trace.detail
    else:
        trace.status = "PASS"
    trace.hard_failures = [result.name for result in failed if result.hard]
    trace.ended_at = now()
