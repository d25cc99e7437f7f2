"""What has arrived at one destination. A span that is sent twice is stored twice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import orjson

from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.jsonl import objects

from ..store.run import mapping, text, texts
from .trace import Trace


class Ledger:
    """`spans` and `scores` give the verdict that was sent for each trace id; None if the line names no verdict."""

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
        """Whether the trace's scores have arrived, and are not known to have changed since."""
        return trace.id in self.scores and self.scores[trace.id] in (None, trace.verdict)

    def append(self, part: Literal["spans", "scores"], traces: Sequence[Trace]) -> None:
        verdicts = {trace.id: trace.verdict for trace in traces}
        append_line(self.path, orjson.dumps({"schema": 1, part: list(verdicts), "verdicts": verdicts}))
