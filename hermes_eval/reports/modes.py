"""Name the way in which a run or a suite trial failed, and what to try next."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..scoring.masking import signature
from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun, mapping, mappings, number, text, texts
from .reasons import ending

TRIAL = "suite_trial"
TITLES = {
    "provider_error": "Provider error",
    "cron_error": "Cron job failed",
    "cron_timeout": "Cron job idle for too long",
    "run_cap": "Stopped at the run cap",
    "interrupted": "Interrupted",
    "hard_stopped": "Halted by the loop guard",
    "out_of_budget": "Out of iterations",
    "no_ending": "Died without an ending",
    "error": "Ended with an error",
    "tool_error": "Tool error",
    "denied": "Denied by the policy",
    "trial_fail": "Trial failed",
    "trial_flaky": "Trial passed only on its retry",
    "trial_blocked": "Trial blocked",
}

_PREAMBLE = re.compile(r"^(API call failed after \w+ retries\.|Non-retryable client error:) (?=\S)")

# Cause, a pattern for the tool and text, and the advice. The first row that fits is taken.
_PROVIDER = "provider_error|cron_error|error"
_NEXT_STEPS = (
    (_PROVIDER, r"\b40[13]\b|api.key|unauthori|authenticat", "Renew the provider's API key in this profile."),
    (_PROVIDER, r"\b402\b|credit|billing|quota", "Top up the provider account, or raise its quota."),
    (_PROVIDER, r"\b429\b|rate.?limit", "Spread the jobs' start times, or configure a fallback model."),
    (_PROVIDER, r"\b413\b|context|too large", "Give the model a larger context, or have the job read less at once."),
    (_PROVIDER, r"empty|no.response", "Check the model's chat template and tool support, or try another model."),
    (_PROVIDER, r"connect|timed? ?out", "Check that the model server is up and reachable at these times."),
    (_PROVIDER, r"\b5\d\d\b|server|overload", "Read the model server's own log, and configure a fallback model."),
    (_PROVIDER, r"\b404\b|model.*not (found|exist)", "Check the model name and base URL in the profile's config."),
    ("provider_error", "", "Check the model's settings against the provider's message."),
    ("cron_error", "", "Read the traceback after the job's `failed` line in agent.log."),
    ("cron_timeout", "", "Find the call that hangs in a sample's timeline, or raise HERMES_CRON_TIMEOUT."),
    ("run_cap", "", "Split the task, or raise its time limit; a sample's timeline shows where the time went."),
    ("interrupted", "", "Look for a restart, a timeout or a user's stop at these times: Hermes logs them alike."),
    ("hard_stopped", "", "Fix the call that keeps failing, or tell the agent in its prompt when to give up."),
    ("out_of_budget", "", "Narrow the task, or raise agent.max_turns if the timeline shows steady progress."),
    ("no_ending", "", "Look in the system journal for a kill, a reboot or lack of memory at these times."),
    ("denied", "", "Allow the call in policy.yaml (see `hermes-tool-policy explain`), or change the prompt."),
    ("tool_error", r"command not found|exit 127", "Install the program, or put it on the service's PATH."),
    ("tool_error", r"^(web|browser).*(not found|\b404\b)", "Update or drop the address that the job fetches."),
    ("tool_error", r"not found|no such file", "Give the right absolute path in the prompt, or create the file."),
    ("tool_error", r"permission|read-only", "Give Hermes' user access, or point the job at a place that it may use."),
    ("tool_error", r"timed? ?out", "Check the service that the tool waits for, or raise the tool's timeout."),
    ("tool_error", r"^patch.*(match|find)", "Have the agent read the file just before it patches it."),
    (
        "tool_error",
        r"^terminal",
        "A grep with no match counts too. If harmless, raise tool_errors_allowed for the type.",
    ),
    ("trial_blocked", "", "Fix the provider or the set-up, then run the suite again."),
    ("trial_fail|trial_flaky", "", "Read a sample's trace with `hermes-eval transcript`."),
)


class Mode(NamedTuple):
    """One recognisable way to fail. `kind` is `ended_badly`, `tool_errors` or `suite_trial`."""

    kind: str
    cause: str
    tool: str | None = None
    text: str | None = None

    @property
    def title(self) -> str:
        """One line for people."""
        title = TITLES.get(self.cause, self.cause)
        return title + (f" in {self.tool}" if self.tool else "") + (f": {self.text}" if self.text else "")

    @property
    def next_step(self) -> str | None:
        """What to try, if this mode is a known one."""
        subject = f"{self.tool or ''} {self.text or ''}"
        for causes, pattern, advice in _NEXT_STEPS:
            if self.cause in causes.split("|") and re.search(pattern, subject, re.IGNORECASE):
                return advice
        return None


def modes_of(run: StoredRun) -> list[Mode]:
    """One mode for a run that ended badly; for one that finished with tool errors, one for each different error."""
    record = run.record()
    errors = sorted(mappings(record.get("errors")), key=lambda error: -(number(error.get("count")) or 0))
    from_tools = [
        Mode(TOOL_ERRORS, "denied" if source == "denied" else "tool_error", text(error.get("tool")), _masked(error))
        for error in errors
        if (source := error.get("source")) in ("tool", "denied")
    ]
    used = list(mapping(record.get("tools")))
    from_tools = from_tools or [Mode(TOOL_ERRORS, "tool_error", used[0] if len(used) == 1 else None)]
    if run.labels.result == TOOL_ERRORS:
        return list(dict.fromkeys(from_tools))
    said = {str(error.get("source")): _masked(error) for error in reversed(errors)}
    return [Mode(ENDED_BADLY, *_ending(run, record, said, from_tools[0]))]


def _ending(
    run: StoredRun, record: Mapping[str, Any], said: Mapping[str, str | None], from_tool: Mode
) -> tuple[str, str | None, str | None]:
    reason, raw = ending(run, record), text(record.get("end_reason")) or ""
    if re.search(r"idle for|inactivity", f"{said.get('cron')} {raw}"):
        return "cron_timeout", None, None
    if reason == "hard_stopped":
        return reason, from_tool.tool, from_tool.text
    if reason == "interrupted" and "near_run_cap" in texts(record.get("degraded_reasons")):
        return "run_cap", None, None
    if reason == "interrupted":
        by_whom = re.search(r"\((.+)\)", raw)
        return reason, None, signature(by_whom[1]) if by_whom else None
    if reason != "error":
        return reason, None, None
    if "ending" in said:
        return "provider_error", None, said["ending"]
    if "cron" in said and not raw:
        return "cron_error", None, said["cron"]
    return (reason, None, signature(raw) or None) if raw or "api" not in said else ("provider_error", None, said["api"])


def trial_mode(failure: Mapping[str, Any]) -> Mode:
    """Trials fail alike if the same graders fail the same task, or the same trouble blocks them."""
    status = (text(failure.get("status")) or "fail").lower()
    if status == "blocked":
        return Mode(TRIAL, "trial_blocked", None, _masked(failure, "detail"))
    graders = ", ".join(sorted(set(texts(failure.get("graders")))))
    task = text(failure.get("task_id")) or "?"
    return Mode(TRIAL, f"trial_{status}", None, f"{task} ({graders})" if graders else task)


def _masked(error: Mapping[str, Any], key: str = "text") -> str | None:
    words = text(error.get(key))
    return words and signature(_PREAMBLE.sub("", words))
