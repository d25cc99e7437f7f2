"""The reader lives in hermes_tool_policy.common.jsonl."""

from hermes_tool_policy.common.jsonl import objects

__all__ = ["objects"]
