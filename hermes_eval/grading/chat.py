"""Talk to the judge's OpenAI-compatible endpoint, and read the score out of its reply."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.words import clip

from ..outbound import http

TIMEOUT_S = 300
ALSO_RETRIED = (500, 529)  # unlike an export, asking twice does no harm
ROOM_TO_THINK = 32_000  # output tokens, asked for when the server's own limit cut a reply off

_SCHEMA = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "score": {"type": "number", "minimum": 0, "maximum": 1}},
    "required": ["reasoning", "score"],
    "additionalProperties": False,
}


class JudgeError(Exception):
    """The judge gave no grade."""


class JudgeDownError(JudgeError):
    """The judge's endpoint did not answer, or refused us."""


class _CutOffError(JudgeError):
    """The reply ended at the limit of output tokens."""


@dataclass(frozen=True)
class ChatModel:
    """One model at one endpoint."""

    url: str
    model: str
    key: str = field(repr=False)
    json_schema: bool  # whether the server is to enforce the reply's form

    def reply_to(self, messages: list[dict[str, str]]) -> str:
        """Return the model's reply, or raise JudgeError.

        The first request sets no limit on the output, since a reasoning model may think for long.
        """
        request: dict[str, Any] = {"model": self.model, "messages": messages, "temperature": 0}
        if self.json_schema:
            shape = {"name": "grade", "strict": True, "schema": _SCHEMA}
            request["response_format"] = {"type": "json_schema", "json_schema": shape}
        response = self._post(request)
        if response.status == 400 and b"temperature" in response.body:  # some reasoning models take none
            del request["temperature"]
            response = self._post(request)
        try:
            return _reply_in(response)
        except _CutOffError:
            response = self._post(request | {"max_tokens": ROOM_TO_THINK})
            if not response.ok:
                raise
            return _reply_in(response)

    def _post(self, request: dict[str, Any]) -> http.Response:
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        url = http.below(self.url, "/chat/completions")
        try:
            return http.post(url, json.dumps(request).encode(), headers, TIMEOUT_S, also_retried=ALSO_RETRIED)
        except Error as error:
            raise JudgeDownError(str(error)) from None


def _reply_in(response: http.Response) -> str:
    if response.status in (400, 413, 422):  # it refuses this request, such as one that is too long for its model
        raise JudgeError(f"the judge answered {response}")
    if not response.ok:
        raise JudgeDownError(f"the judge answered {response}")
    try:
        choice = json.loads(response.body)["choices"][0]
        reply = message_text(choice["message"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise JudgeError("the judge's answer is not a chat completion") from None
    if choice.get("finish_reason") == "length":
        raise _CutOffError(
            "the judge ran out of output tokens before it gave a grade (finish_reason is length);"
            " raise its server's limit, or name a model that thinks less"
        )
    if not reply:
        raise JudgeError("the judge's reply is empty")
    return reply


def message_text(message: dict[str, Any]) -> str:
    """Return the text of a message. A server that takes the whole reply for thinking leaves `content` null."""
    content = message.get("content")
    if isinstance(content, list):
        texts = []
        for part in content:
            if isinstance(part, str):
                texts.append(part)
            elif part.get("type") not in ("thinking", "reasoning"):
                texts.append(part.get("text") or "")
        content = "".join(texts)
    for text in (content, message.get("reasoning_content"), message.get("reasoning"), message.get("refusal")):
        if text and str(text).strip():
            return str(text)
    return ""


def parse_reply(reply: str) -> tuple[float, str]:
    """Read the score and the reasoning that make up a whole reply, or all that follows its thinking.

    An object within prose might be planted by the transcript. A chat template may have written the opening `<think>`.
    """
    for text in (reply, reply.partition("</think>")[2], reply.rpartition("</think>")[2]):
        fenced = re.fullmatch(r"(?is)```(?:json)?(.*)```", text.strip())
        try:
            grade = json.loads(fenced[1] if fenced else text, strict=False)
            score, reasoning = grade["score"], grade["reasoning"]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if type(score) in (int, float) and 0 <= score <= 1 and isinstance(reasoning, str):
            return float(score), reasoning
    raise JudgeError(f"the judge's reply does not parse as a score from 0 to 1 with reasoning: {clip(reply, 200)!r}")
