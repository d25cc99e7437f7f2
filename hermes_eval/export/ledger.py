"""Record which traces a destination has received, because it would store a span twice if it got it twice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import orjson

from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.jsonl import objects

from ..store.run import mapping, text, texts
from .trace import Trace


class Ledger:
    """The file that lists the traces sent to one destination.

    `spans` and `scores` map a trace's id to the verdict that was sent, or to None if the file does not say.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.spans: dict[str, str | None] = {}
        self.scores: dict[str, str | None] = {}

    def read(self) -> None:
        for line in objects(self.path, []):
            verdicts = mapping(line.get("verdicts"))
            for trace_id in texts(line.get("spans")):
                self.spans[trace_id] = text(verdicts.get(trace_id))
            for trace_id in texts(line.get("scores")):
                self.scores[trace_id] = text(verdicts.get(trace_id))

    def has_scores_of(self, trace: Trace) -> bool:
        """Say whether the trace's scores were sent, and are not known to have changed since."""
        return trace.id in self.scores and self.scores[trace.id] in (None, trace.verdict)

    def append(self, part: Literal["spans", "scores"], traces: Sequence[Trace]) -> None:
        verdicts = {trace.id: trace.verdict for trace in traces}
        append_line(self.path, orjson.dumps({"schema": 1, part: list(verdicts), "verdicts": verdicts}))
