"""Describe scored runs and trials as spans and scores, whose ids are the same each time they are made."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hermes_tool_policy import __version__
from hermes_tool_policy.common.errors import Error

from ..record import METRICS_BY_NAME
from ..reports.suites import suite_runs
from ..store import Selection, StoredRun
from ..store.run import RESULT_WORDS, mapping, mappings, moment, number, text, texts
from ..suites.evidence import read_report

Json = dict[str, Any]  # a record or a report as stored, whose values are not checked yet
Attributes = dict[str, object]

_RELEASED_ORDER = """api_calls tool_calls tool_errors input_tokens output_tokens cached_tokens peak_context_tokens
latency_s wall_s run_id profile host platform agent_type outcome end_reason api_errors repeats max_latency_s"""
_FACTS = (*_RELEASED_ORDER.split(), "tools", "failed_reasons", "degraded_reasons", "regressions", *METRICS_BY_NAME)
_TRIAL_FACTS = ("provider", "model", "hermes_version", "isolation")


@dataclass(frozen=True)
class Span:
    """Times are epoch seconds. An attribute is text, a number, a bool or a list of texts."""

    id: str
    parent: str | None
    name: str
    start: float
    end: float
    attributes: Attributes
    error: str | None


@dataclass
class Trace:
    """The root span comes first. `shared` holds the attributes that Langfuse wants on every span."""

    id: str
    shared: Attributes
    spans: list[Span] = field(default_factory=list)
    scores: list[Json] = field(default_factory=list)

    def add_span(
        self, name: str, kind: str, start: float, end: float, attributes: Json, error: str | None = None
    ) -> None:
        """Add the root span, or a child of it. Attributes whose value is None are left out."""
        observation = {"type": kind}
        if error:
            observation |= {"level": "ERROR", "status_message": error}
        every = self.shared | _below("langfuse.observation.", observation) | attributes
        known = {key: value for key, value in every.items() if value is not None}
        parent = self.spans[0].id if self.spans else None
        self.spans.append(Span(_id(16, self.id, len(self.spans)), parent, name, start, max(start, end), known, error))

    def add_score(self, name: str, value: bool | float | str, comment: str | None = None) -> None:
        """Add a score of the root span, in the shape of Langfuse's score API."""
        kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(value), "NUMERIC")
        root = self.spans[0]
        ended = datetime.fromtimestamp(root.end, UTC).isoformat(timespec="milliseconds")
        score = {
            "id": _id(32, self.id, name, kind),
            "traceId": self.id,
            "observationId": root.id,
            "name": name[:200],
            "value": int(value) if isinstance(value, bool) else value,
            "dataType": kind,
            "timestamp": ended.replace("+00:00", "Z"),
            "environment": self.shared["langfuse.environment"],
        }
        if comment:
            score["comment"] = comment[:500]
        self.scores.append(score)


def of_runs(runs: Sequence[StoredRun], notes: list[str]) -> Iterator[Trace]:
    """One trace for each production run that has a time."""
    timeless = sum(run.at is None for run in runs)
    if timeless:
        notes.append(f"left out {timeless} run(s) without a time")
    for run in runs:
        if run.at is None:
            continue
        record, labels = run.record(), run.labels
        profile, agent_type = labels.job
        shared = _shared(agent_type, "production", ["run", agent_type, profile, labels.result], record)
        trace = Trace(_id(32, "run", run.run_id or run.line.strip().hex()), shared)
        reasons = ", ".join(texts(record.get("failed_reasons")))
        error = f"{RESULT_WORDS[labels.result]}: {reasons or labels.outcome}" if run.failed else None
        end = moment(record.get("ended_at")) or run.ended or run.at
        trace.add_span(agent_type, "agent", run.at, end, _facts(record), error)
        _add_usage(trace, record)
        trace.add_score("result", labels.result)
        if labels.result != "unknown":
            trace.add_score("failed", run.failed, reasons)
        if labels.degraded is not None:
            trace.add_score("degraded", labels.degraded, ", ".join(texts(record.get("degraded_reasons"))))
        yield trace


def of_trials(selection: Selection, named: Sequence[Path], notes: list[str]) -> Iterator[Trace]:
    """One trace for each attempt in the named reports, or else in the selected reports of suites.jsonl."""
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
    """A result with no list of trials, as hermes-cortex writes them."""
    status = text(result.get("status")) or ("PASS" if result.get("passed") is True else "FAIL")
    graders = [{"name": name, **mapping(one)} for name, one in mapping(result.get("deterministic_scores")).items()]
    return {"status": status, "attempts": [{"status": status, "detail": result.get("detail"), "graders": graders}]}


def _of_attempt(report: Json, result: Json, trial: Json, attempt: Json, start: float) -> Trace:
    suite, vector = text(report.get("eval_name")) or "eval", mapping(attempt.get("vector"))
    eval_name, status = text(result.get("eval")) or suite, str(attempt.get("status"))
    run_id = text(report.get("run_id")) or _id(16, suite, report.get("timestamp"))
    item = f"{eval_name}/{result['task_id']}"
    trace_id = _id(32, "trial", run_id, item, trial.get("trial"), attempt.get("attempt"))
    tags = ["eval", suite, eval_name, *texts([result.get("kind"), trial.get("status")])]
    if result.get("holdout") is True:
        tags.append("holdout")
    experiment = {"id": run_id, "name": f"{suite} {report.get('timestamp')}", "dataset.id": suite, "item.id": item}
    shared = _shared(item, "eval", tags, vector)
    shared |= _below("langfuse.experiment.", experiment | {"item.root_observation_id": _id(16, trace_id, 0)})
    facts = {key: report.get(key) for key in _TRIAL_FACTS} | _below("sha256_", mapping(attempt.get("hashes")))
    facts.update(task_id=result["task_id"], trial=trial.get("trial"), attempt=attempt.get("attempt"), status=status)
    trace = Trace(trace_id, shared | _below("langfuse.trace.metadata.", facts))
    root = _facts(vector)
    root |= _below("langfuse.observation.", {"input": result.get("input"), "output": attempt.get("response")})
    root["langfuse.experiment.item.expected_output"] = "\n".join(texts(result.get("expected"))) or None
    error = None if status == "PASS" else f"{status}: {attempt.get('detail')}"[:2000]
    trace.add_span(item, "agent", start, moment(attempt.get("ended_at")) or start, root, error)
    _add_usage(trace, vector)
    for place, call in enumerate(mappings(attempt.get("tool_calls")), 1):
        at = start + place / 1000  # Hermes does not record when a call ran: these times give the order alone
        content = {"input": call.get("arguments"), "output": call.get("result"), "metadata.timing": "order only"}
        attributes = _below("langfuse.observation.", content) | {"gen_ai.tool.name": str(call.get("tool"))}
        trace.add_span(str(call.get("tool")), "tool", at, at, attributes, "failed" if call.get("ok") is False else None)
    trace.add_score("status", str(trial.get("status")))
    if status in ("PASS", "FAIL"):
        trace.add_score("passed", status == "PASS", text(attempt.get("detail")))
    for grader in mappings(attempt.get("graders")):
        value = number(grader.get("score")) if grader.get("type") == "model" else grader.get("passed")
        if isinstance(value, bool | int | float):
            trace.add_score(str(grader.get("name")), value, text(grader.get("detail")))
    return trace


def _add_usage(trace: Trace, record: Json) -> None:
    """One generation for all API calls of the run: the record has their sums only."""
    read, written, cached = (number(record.get(f"{name}_tokens")) for name in ("input", "output", "cached"))
    if read is None and written is None:
        return
    usage = {"input": read and max(0, read - (cached or 0)), "output": written, "input_cached_tokens": cached}
    models = texts(record.get("models"))
    model = models[0] if len(models) == 1 else None  # or Langfuse would price all tokens at one model's rate
    details = {"model.name": model, "usage_details": {key: count for key, count in usage.items() if count is not None}}
    attributes = _below("langfuse.observation.", details | {"metadata.models": list(models)})
    attributes |= _below("gen_ai.", {"request.model": model})
    trace.add_span("model calls", "generation", trace.spans[0].start, trace.spans[0].end, attributes)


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
    return _below("langfuse.observation.metadata.", {key: record.get(key) for key in _FACTS})


def _below(prefix: str, values: Json) -> Json:
    """Attributes under a prefix, with structures as JSON text."""
    return {
        prefix + key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in values.items()
    }


def _id(digits: int, *parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:digits]
