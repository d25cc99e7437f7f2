"""Build the description that grading takes from the transcripts of an attempt's runs."""

from collections.abc import Sequence
from dataclasses import replace

from hermes_tool_policy.common.masking import mask

from ..hermes.prompts import job_prompt, job_request
from ..hermes.transcript import Said, Transcript
from .attempt import AttemptTranscript

# Hermes sends one of these when a reply breaks off, and delivers the parts joined.
_CONTINUE_REQUESTS = ("[System: Your previous response was truncated", "[System: The previous response was cut off")


def cron_attempt(turns: Sequence[Transcript]) -> AttemptTranscript:
    """Describe a firing of a cron job. The caller adds its end reason, times and workspace with `replace`."""
    first_message = turns[0].prompt or ""
    task = job_prompt(first_message).prompt.strip()
    request, _ = job_request(first_message)
    return replace(_attempt(turns), kind="cron", task=task, task_data=request.replace(task, "", 1).strip())


def card_attempt(turns: Sequence[Transcript], task: str, summary: str, *, closed_as_done: bool) -> AttemptTranscript:
    """Describe a worker's try at a card. `task` is the card's title and body, which are masked here."""
    attempt = replace(_attempt(turns), kind="card", closed_as_done=closed_as_done)
    return replace(attempt, task=mask(task), summary=mask(summary))


def _attempt(turns: Sequence[Transcript]) -> AttemptTranscript:
    calls = []
    notices = []
    for turn in turns:
        calls += turn.calls
        notices.append(turn.prompt or "")
        notices += [step.text for step in turn.steps if isinstance(step, Said) and step.kind in ("user", "summary")]
    return AttemptTranscript(task="", calls=calls, notices=notices[1:], answer=_whole_answer(turns[-1]))


def _whole_answer(turn: Transcript) -> str:
    """Join an answer that the model gave in parts, because it hit its output limit and was asked to go on."""
    parts = [turn.answer or ""]
    steps = list(turn.steps)
    while len(steps) >= 2:
        request, part = steps.pop(), steps.pop()
        if not (isinstance(request, Said) and isinstance(part, Said) and request.text.startswith(_CONTINUE_REQUESTS)):
            break
        parts.append(part.text)
    return "".join(reversed(parts))
