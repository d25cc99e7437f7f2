"""Parse a manifest's `tests`: example calls with the decision that each should get. No hook runs them."""

from dataclasses import dataclass
from typing import Any

from ..common.yamlfile import Node
from .tools import KINDS_OF_RUN


@dataclass
class Example:
    """One item of `tests`."""

    line: int
    tool: str
    args: dict[str, Any]
    expect: str  # allow or deny
    kind: str
    job: str | None  # a cron job's id or name
    cwd: str | None

    @classmethod
    def parse(cls, node: Node) -> "Example":
        """Read one example from its YAML node."""
        fields = node.fields(("tool", "args", "expect", "kind", "job", "cwd"), required=("tool", "expect"))
        texts = {name: fields[name].text().strip() for name in ("tool", "job", "cwd") if name in fields}
        kind = "cron" if "job" in fields else "chat"
        if "kind" in fields:
            kind = fields["kind"].choice(KINDS_OF_RUN)
        if "job" in fields and kind != "cron":
            raise fields["job"].error("only a cron run has a job")
        args = {}
        if "args" in fields:
            args = {name: value.data() for name, value in fields["args"].mapping().items()}
        expect = fields["expect"].choice(("allow", "deny"))
        return cls(node.line, texts["tool"], args, expect, kind, texts.get("job"), texts.get("cwd"))
