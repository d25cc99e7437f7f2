"""Send traces in batches, each span once."""

import contextlib
import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.files import locked
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask, remember_secrets

from ..outbound import http
from ..store.run import mapping, mappings
from . import otlp
from .destinations import Destination
from .ledger import Ledger
from .trace import Json, Trace

MAX_BYTES = 900_000  # Langfuse takes 1 MB of scores in a request
TIMEOUT_S = 60


@dataclass
class Sent:
    """The counts of what one export sent or, in a dry run, would send."""

    traces: int = 0
    spans: int = 0
    scores: int = 0
    already_sent: int = 0
    corrected: int = 0  # traces whose spans were sent with an earlier verdict
    rejected: list[str] = field(default_factory=list)


class Sender:
    """Sends traces to one destination, and records in its ledger what has arrived."""

    def __init__(self, home: Home, destination: Destination, tell: Callable[[str], None]) -> None:
        self.destination, self.tell, self.sent = destination, tell, Sent()
        self.ledger = Ledger(home.eval_dir / "exported" / f"{destination.id}.jsonl")
        self.protocol = destination.protocol or "http/json"
        remember_secrets(destination.secrets)
        self.takes_lists = True

    def send(self, traces: Iterable[Trace], batch_size: int, *, again: bool, dry_run: bool) -> Sent:
        """Send the traces that have not arrived. Raise ProblemFound if the server refuses; the next export resumes."""
        with contextlib.nullcontext() if dry_run else locked(self.ledger.path):
            if not again:
                self.ledger.read()
            for batch in _batches(self._unsent(traces), batch_size):
                new = [trace for trace in batch if trace.id not in self.ledger.spans]
                if new and not dry_run:
                    self._spans(new)
                self.sent.traces += len(new)
                self.sent.spans += sum(len(trace.spans) for trace in new)
                if self.destination.scores_url:
                    scores = [score for trace in batch for score in trace.scores]
                    if not dry_run:
                        self._scores(self.destination.scores_url, scores)
                        self.ledger.append("scores", batch)
                    self.sent.scores += len(scores)
        return self.sent

    def _unsent(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        """Yield the traces whose spans, or whose latest scores, have not arrived yet."""
        seen = set()
        for trace in traces:
            if trace.id in self.ledger.spans:
                if self.ledger.spans[trace.id] not in (None, trace.verdict):
                    self.sent.corrected += 1
                if not self.destination.scores_url or self.ledger.has_scores_of(trace):
                    self.sent.already_sent += 1
                    continue
            if trace.id not in seen:
                seen.add(trace.id)
                yield trace

    def _spans(self, traces: list[Trace]) -> None:
        url = self.destination.traces_url
        response = self._post(url, otlp.encode(traces, self.protocol), otlp.CONTENT_TYPES[self.protocol])
        if response.status == 415 and self.protocol == "http/json" and not self.destination.protocol:
            self.protocol = "http/protobuf"  # all that Phoenix takes
            self._spans(traces)
            return
        if response.status == 413 and len(traces) > 1:
            self._spans(traces[: len(traces) // 2])
            self._spans(traces[len(traces) // 2 :])
            return
        if response.status == 413:  # it never will fit, and must not hold up the others
            self.sent.rejected.append(f"the trace {traces[0].spans[0].name} is too large for the server")
        else:
            self._require_success(url, response)
        self.ledger.append("spans", traces)
        count, reason = otlp.rejected(response.body)
        if count:
            self.sent.rejected.append(mask(f"the server rejected {count} span(s): {reason}"))

    def _scores(self, url: str, scores: list[Json]) -> None:
        """Send scores. One overwrites the score with its id and timestamp, so they may be sent twice."""
        if self.takes_lists:
            response = self._post(url, json.dumps(scores).encode())
            if response.status == 207:
                self.sent.rejected.append(mask(f"the server rejected some scores: {response}"))
            if response.status not in (400, 413, 422):
                self._require_success(url, response)
                return
            self.takes_lists = False  # a server before 4.59
        self._score_events(url.replace("/api/public/scores", "/api/public/ingestion"), scores)

    def _score_events(self, url: str, scores: list[Json]) -> None:
        """Send scores to an older server's ingestion API, which keeps their timestamp. Its score API does not."""
        events = []
        for score in scores:
            body = {key: value for key, value in score.items() if key != "timestamp"}
            event_id = str(uuid.uuid4())  # the server drops an event whose id it has seen
            events.append({"id": event_id, "type": "score-create", "timestamp": score["timestamp"], "body": body})
        response = self._post(url, json.dumps({"batch": events}).encode())
        if response.status == 413 and len(scores) > 1:
            self._score_events(url, scores[: len(scores) // 2])
            self._score_events(url, scores[len(scores) // 2 :])
            return
        self._require_success(url, response)
        with contextlib.suppress(ValueError):
            errors = mappings(mapping(json.loads(response.body)).get("errors"))
            if errors:
                reason = errors[0].get("message")
                self.sent.rejected.append(mask(f"the server rejected {len(errors)} score(s): {reason}"))

    def _post(self, url: str, body: bytes, content_type: str = "application/json") -> http.Response:
        return http.post(url, body, self.destination.headers | {"Content-Type": content_type}, TIMEOUT_S, self._wait)

    def _wait(self, seconds: float) -> None:
        self.tell(f"the server is busy; waiting {seconds:.0f} s")
        time.sleep(seconds)

    def _require_success(self, url: str, response: http.Response) -> None:
        if response.ok and response.body.lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise ProblemFound(f"{http.shown(url)} answered with a web page, as for a sign-in; check the address")
        if not response.ok:
            raise ProblemFound(mask(f"{http.shown(url)} answered {response}\nRun the export again to send the rest."))


def _batches(traces: Iterable[Trace], most_spans: int) -> Iterator[list[Trace]]:
    """Group traces into requests of limited size. A trace is never split, so it arrives whole or not at all."""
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
