"""Make a reply in the model's place, in each wire format that Hermes speaks.

Hermes reads a reply by its attributes, so a namespace can stand in for the provider's own type. Each function takes
the model's name, and either the text that ends the run or a tool call.
"""

import json
import os
from types import SimpleNamespace

_REPLY_ID = "tool-policy"


class ToolCall:
    """A tool call that the plugin makes in the model's place."""

    def __init__(self, name: str, arguments: dict[str, str]) -> None:
        self.id = f"call_{os.urandom(8).hex()}"
        self.name, self.arguments = name, arguments


def _chat_completion(model: object, content: str | ToolCall) -> SimpleNamespace:
    if isinstance(content, ToolCall):
        function = SimpleNamespace(name=content.name, arguments=json.dumps(content.arguments))
        call = SimpleNamespace(id=content.id, type="function", function=function)
        message = SimpleNamespace(role="assistant", content=None, tool_calls=[call])
        finish_reason = "tool_calls"
    else:
        message = SimpleNamespace(role="assistant", content=content, tool_calls=None)
        finish_reason = "stop"
    choice = SimpleNamespace(index=0, message=message, finish_reason=finish_reason)
    return SimpleNamespace(id=_REPLY_ID, model=model, usage=None, choices=[choice])


def _openai_response(model: object, content: str | ToolCall) -> SimpleNamespace:
    if isinstance(content, ToolCall):
        text = ""
        item = SimpleNamespace(type="function_call", status="completed", id=None, call_id=content.id)
        item.name, item.arguments = content.name, json.dumps(content.arguments)
    else:
        text = content
        item = SimpleNamespace(type="message", status="completed", id=None, role="assistant")
        item.content = [SimpleNamespace(type="output_text", text=text)]
    return SimpleNamespace(id=_REPLY_ID, model=model, usage=None, status="completed", output=[item], output_text=text)


def _anthropic_message(model: object, content: str | ToolCall) -> SimpleNamespace:
    reply = SimpleNamespace(id=_REPLY_ID, model=model, usage=None, type="message", role="assistant")
    if isinstance(content, ToolCall):
        reply.content = [SimpleNamespace(type="tool_use", id=content.id, name=content.name, input=content.arguments)]
        reply.stop_reason = "tool_use"
    else:
        reply.content = [SimpleNamespace(type="text", text=content)]
        reply.stop_reason = "end_turn"
    return reply


# By Hermes' `api_mode`. A run in any other format cannot be stopped, and has its tools denied instead.
REPLY_MAKERS = {
    "chat_completions": _chat_completion,
    "codex_responses": _openai_response,
    "anthropic_messages": _anthropic_message,
    "bedrock_converse": _chat_completion,  # Hermes turns Bedrock's replies into this shape inside the middleware
}
