"""Send traces in batches, and keep a ledger of what arrived, since a span that is sent twice is stored twice."""

import contextlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import orjson

from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.files import append_line, locked
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import objects

from ..outbound import http
from ..outbound.redaction import Redactor
from ..store.run import texts
from . import otlp
from .destinations import Destination
from .spans import Json, Trace

MAX_BYTES = 900_000  # Langfuse takes 1 MB of scores in a request
TIMEOUT_S = 60


@dataclass
class Sent:
    """What one export did or, in a dry run, would do."""

    traces: int = 0
    spans: int = 0
    scores: int = 0
    already_sent: int = 0
    rejected: list[str] = field(default_factory=list)


class Sender:
    """One export to one destination."""

    def __init__(self, home: Home, destination: Destination, tell: Callable[[str], None]) -> None:
        self.destination, self.tell, self.sent = destination, tell, Sent()
        self.ledger = home.eval_dir / "exported" / f"{destination.id}.jsonl"
        self.redact = Redactor(destination.secrets)
        self.takes_lists = True

    def send(self, traces: Iterable[Trace], batch_size: int, *, again: bool, dry_run: bool) -> Sent:
        """Raises ProblemFound when the server refuses; the next export goes on from there."""
        with contextlib.nullcontext() if dry_run else locked(self.ledger):
            lines = [] if again else objects(self.ledger, [])
            spanned = {trace_id for line in lines for trace_id in texts(line.get("spans"))}
            scored = {trace_id for line in lines for trace_id in texts(line.get("scores"))}
            for batch in _batches(self._unsent(traces, spanned, scored), batch_size):
                new = [trace for trace in batch if trace.id not in spanned]
                if new and not dry_run:
                    self._spans(new)
                self.sent.traces += len(new)
                self.sent.spans += sum(len(trace.spans) for trace in new)
                if self.destination.scores_url:
                    scores = [score for trace in batch for score in trace.scores]
                    if not dry_run:
                        self._scores(self.destination.scores_url, scores)
                        append_line(self.ledger, orjson.dumps({"schema": 1, "scores": [trace.id for trace in batch]}))
                    self.sent.scores += len(scores)
        return self.sent

    def _unsent(self, traces: Iterable[Trace], spanned: set[str], scored: set[str]) -> Iterator[Trace]:
        seen = set()
        for trace in traces:
            if trace.id in spanned and (trace.id in scored or not self.destination.scores_url):
                self.sent.already_sent += 1
            elif trace.id not in seen:
                seen.add(trace.id)
                yield trace

    def _spans(self, traces: list[Trace]) -> None:
        protocol, url = self.destination.protocol, self.destination.traces_url
        response = self._post(url, otlp.encode(traces, protocol), otlp.CONTENT_TYPES[protocol])
        if response.status == 413 and len(traces) > 1:
            self._spans(traces[: len(traces) // 2])
            self._spans(traces[len(traces) // 2 :])
            return
        if response.status == 413:  # it never will fit, and must not hold up the others
            self.sent.rejected.append(f"the trace {traces[0].spans[0].name} is too large for the server")
        else:
            self._require_success(url, response)
        append_line(self.ledger, orjson.dumps({"schema": 1, "spans": [trace.id for trace in traces]}))
        count, reason = otlp.rejected(response.body)
        if count:
            self.sent.rejected.append(self.redact(f"the server rejected {count} span(s): {reason}"))

    def _scores(self, url: str, scores: list[Json]) -> None:
        """A score overwrites the one with its id, so these may be sent twice."""
        if self.takes_lists:
            response = self._post(url, json.dumps(scores).encode())
            if response.status == 207:
                self.sent.rejected.append(self.redact(f"the server rejected some scores: {response}"))
            if response.status not in (400, 413, 422):
                self._require_success(url, response)
                return
            self.takes_lists = False  # a server before 4.59
        for score in scores:
            response = self._post(url, json.dumps(score).encode())
            if response.status in (400, 422):
                self.sent.rejected.append(self.redact(f"the server rejected the score {score['name']}: {response}"))
            else:
                self._require_success(url, response)

    def _post(self, url: str, body: bytes, content_type: str = "application/json") -> http.Response:
        return http.post(url, body, self.destination.headers | {"Content-Type": content_type}, TIMEOUT_S, self._wait)

    def _wait(self, seconds: float) -> None:
        self.tell(f"the server is busy; waiting {seconds:.0f} s")
        time.sleep(seconds)

    def _require_success(self, url: str, response: http.Response) -> None:
        if not response.ok:
            raise ProblemFound(
                self.redact(f"{http.shown(url)} answered {response}\nRun the export again to send the rest.")
            )


def _batches(traces: Iterable[Trace], most_spans: int) -> Iterator[list[Trace]]:
    """A trace is never split, so it has either arrived or not."""
    batch: list[Trace] = []
    spans = size = 0
    for trace in traces:
        own = max(len(otlp.encode([trace], "http/json")), len(json.dumps(trace.scores)))
        if batch and (spans + len(trace.spans) > most_spans or size + own > MAX_BYTES):
            yield batch
            batch, spans, size = [], 0, 0
        batch.append(trace)
        spans, size = spans + len(trace.spans), size + own
    if batch:
        yield batch
