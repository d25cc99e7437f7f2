"""Describe scored runs and trials as traces."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hermes_tool_policy import __version__
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..record import METRICS_BY_NAME
from ..reports.api_calls import api_calls_of
from ..store import Selection, StoredRun
from ..store.run import RESULT_WORDS, mapping, mappings, moment, number, text, texts
from ..store.suites import suite_runs
from ..suites.evidence import read_report
from .generations import add_generations
from .trace import Json, Trace, below, stable_id

_FACTS = (
    *("run_id", "profile", "host", "platform", "agent_type", "job_id", "card_id", "outcome", "end_reason"),
    *("tools", "failed_reasons", "degraded_reasons", "regressions", *METRICS_BY_NAME),
)
_TRIAL_FACTS = ("provider", "model", "hermes_version", "isolation")


def of_runs(home: Home, runs: Sequence[StoredRun], notes: list[str]) -> Iterator[Trace]:
    """Yield one trace for each production run that has a time."""
    timeless = sum(run.at is None for run in runs)
    if timeless:
        notes.append(f"left out {timeless} run(s) without a time")
    calls = api_calls_of(home, runs)
    for run in runs:
        if run.at is None:
            continue
        record, labels = run.record(), run.labels
        profile, agent_type = labels.job
        shared = _shared(agent_type, "production", ["run", agent_type, profile, labels.result], record)
        trace = Trace(stable_id(32, "run", run.run_id or repr(record)), shared)
        reasons = ", ".join(texts(record.get("failed_reasons")))
        error = f"{RESULT_WORDS[labels.result]}: {reasons or labels.outcome}" if run.failed else None
        end = moment(record.get("ended_at")) or run.ended or run.at
        trace.add_span(agent_type, "agent", run.at, end, _facts(record), error)
        add_generations(trace, record, calls.get(run, []))
        trace.add_score("result", labels.result)
        if labels.result != "unknown":
            trace.add_score("failed", run.failed, reasons)
        if labels.degraded is not None:
            trace.add_score("degraded", labels.degraded, ", ".join(texts(record.get("degraded_reasons"))))
        yield trace


def of_trials(selection: Selection, named: Sequence[Path], notes: list[str]) -> Iterator[Trace]:
    """Yield one trace for each attempt in the named reports, or else in the selected reports of suites.jsonl."""
    listed = [] if named else [line.get("report") for at, line in suite_runs(selection, notes) if selection.covers(at)]
    for path in [*named, *map(Path, texts(listed))]:
        try:
            report = read_report(path)
        except (OSError, Error) as error:
            if named:
                raise
            notes.append(f"left out a suite run whose report cannot be read: {error}")
            continue
        for result in report["results"]:
            trials = mappings(result.get("trials")) if "trials" in result else [_only_trial(result)]
            for trial in trials:
                for attempt in mappings(trial.get("attempts")):
                    if start := moment(attempt.get("started_at")) or moment(report.get("timestamp")):
                        yield _of_attempt(report, result, trial, attempt, start)
                    else:
                        notes.append(f"{path}: left out a trial of {result['task_id']} without a time")


def _only_trial(result: Json) -> Json:
    """Make a trial from a result that has no list of trials, as in the reports of hermes-cortex."""
    status = text(result.get("status")) or ("PASS" if result.get("passed") is True else "FAIL")
    graders = [{"name": name, **mapping(one)} for name, one in mapping(result.get("deterministic_scores")).items()]
    return {"status": status, "attempts": [{"status": status, "detail": result.get("detail"), "graders": graders}]}


def _of_attempt(report: Json, result: Json, trial: Json, attempt: Json, start: float) -> Trace:
    suite, vector = text(report.get("eval_name")) or "eval", mapping(attempt.get("vector"))
    eval_name, status = text(result.get("eval")) or suite, str(attempt.get("status"))
    run_id = text(report.get("run_id")) or stable_id(16, suite, report.get("timestamp"))
    item = f"{eval_name}/{result['task_id']}"
    trace_id = stable_id(32, "trial", run_id, item, trial.get("trial"), attempt.get("attempt"))
    tags = ["eval", suite, eval_name, *texts([result.get("kind"), trial.get("status")])]
    if result.get("holdout") is True:
        tags.append("holdout")
    experiment = {"id": run_id, "name": f"{suite} {report.get('timestamp')}", "dataset.id": suite, "item.id": item}
    shared = _shared(item, "eval", tags, vector)
    shared |= below("langfuse.experiment.", experiment | {"item.root_observation_id": stable_id(16, trace_id, 0)})
    facts = {key: report.get(key) for key in _TRIAL_FACTS} | below("sha256_", mapping(attempt.get("hashes")))
    facts.update(task_id=result["task_id"], trial=trial.get("trial"), attempt=attempt.get("attempt"), status=status)
    if any(grader.get("checked") is False for grader in mappings(attempt.get("graders"))):
        facts["claims"] = "not checked"
    trace = Trace(trace_id, shared | below("langfuse.trace.metadata.", facts))
    root = _facts(vector)
    root |= below("langfuse.observation.", {"input": result.get("input"), "output": attempt.get("response")})
    root["langfuse.experiment.item.expected_output"] = "\n".join(texts(result.get("expected"))) or None
    error = None if status == "PASS" else f"{status}: {attempt.get('detail')}"[:2000]
    trace.add_span(item, "agent", start, moment(attempt.get("ended_at")) or start, root, error)
    add_generations(trace, vector, [])
    for place, call in enumerate(mappings(attempt.get("tool_calls")), 1):
        at = start + place / 1000  # Hermes does not record when a call ran: these times give the order alone
        content = {"input": call.get("arguments"), "output": call.get("result"), "metadata.timing": "order only"}
        attributes = below("langfuse.observation.", content) | {"gen_ai.tool.name": str(call.get("tool"))}
        trace.add_span(str(call.get("tool")), "tool", at, at, attributes, "failed" if call.get("ok") is False else None)
    trace.add_score("status", str(trial.get("status")))
    if status in ("PASS", "FAIL"):
        trace.add_score("passed", status == "PASS", text(attempt.get("detail")))
    for grader in mappings(attempt.get("graders")):
        value = grader.get("passed")
        if "score" in grader:  # a rubric; claims have only a verdict, also if the judge gave it
            value = number(grader["score"])
        if isinstance(value, bool | int | float):
            trace.add_score(str(grader.get("name")), value, text(grader.get("detail")))
    return trace


def _shared(name: str, environment: str, tags: list[str], record: Json) -> Json:
    return {
        "langfuse.trace.name": name,
        "langfuse.trace.tags": list(dict.fromkeys(tags)),
        "langfuse.environment": environment,
        "langfuse.version": __version__,
        "session.id": text(record.get("session_id")),
        "user.id": text(record.get("profile")) if environment == "production" else None,
    }


def _facts(record: Json) -> Json:
    return below("langfuse.observation.metadata.", {key: record.get(key) for key in _FACTS})
