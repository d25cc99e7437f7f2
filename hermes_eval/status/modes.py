"""Name the way in which a run or a suite trial failed, and what to try next."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..scoring.settings import FINDINGS
from ..scoring.signatures import signature
from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun, mapping, mappings, number, text, texts
from .attempts import Attempt
from .reasons import cause_of, ending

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
    "not_delivered": "Not delivered",
    "attachment_lost": "An attachment was not sent",
    "job_failed": "Failed by the scheduler",
    "script_failed": "Script failed",
    "card_left_open": "The worker left its card open",
    "worker_crashed": "Worker crashed",
    "worker_timed_out": "Worker timed out",
    "worker_not_started": "Worker could not start",
    "given_up": "Given up by the dispatcher",
    "expectation": "Did not do what is expected",
    "nothing_worked": "No tool call worked",
    "did_not_look": "Answered without looking",
    "call_as_text": "Wrote a tool call as text",
    "cut_off": "The answer is cut off",
    "garbage": "The answer is garbage",
    "report_swallowed": "Its report was dropped",
    "work_abandoned": "Left its subagents' work behind",
    "claim_disproved": "Claimed work that it did not do",
    "judged_undone": "Judged not done",
    "over_limit": "Stopped by a limit of the policy",
    "terminal_denied": "The policy denied every terminal call",
    "tool_error": "Tool error",
    "denied": "Denied by the policy",
    "trial_fail": "Trial failed",
    "trial_flaky": "Trial passed only on its retry",
    "trial_blocked": "Trial blocked",
}

_TOOL_CAUSES = {"tool": "tool_error", "denied": "denied"}  # by the source of a record's error
_HTTP_STATUS = re.compile(r"(?i)\b(?:error|status|code)\W{1,3}([45]\d\d)\b")
_PREAMBLE = re.compile(r"^(API call failed after \w+ retries\.|Non-retryable client error:) (?=\S)")

# Cause, a pattern for the tool and text, and the advice. The first row that fits is taken.
_PROVIDER = "provider_error|cron_error|error"
_TERMINAL_ADVICE = "A grep with no match counts too. If the job got done all the same, nothing needs doing."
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
    ("not_delivered", "", "Try the job's target with `hermes send`. The answer is in the profile's cron/output."),
    ("attachment_lost", "", "Check that the file exists, and is in a folder that Hermes may send from."),
    ("job_failed", "", "Read the job's latest file in the profile's cron/output."),
    ("script_failed", "", "Run the job's script by hand, as Hermes' user."),
    ("card_left_open", "", "Tell the worker to end with kanban_complete or kanban_block, or try another model."),
    ("worker_crashed", "", "Read the worker's output with `hermes kanban log CARD`."),
    ("worker_timed_out", "", "Split the card, or raise its --max-runtime."),
    ("worker_not_started|given_up", "", "Mend the cause that the error names, then `hermes kanban unblock CARD`."),
    ("expectation", "", "Read a sample's transcript, and name the tools in the prompt or correct `expect`."),
    ("nothing_worked", "", "Mend the call that fails. If its failing is the job's news, `ignore` this in `expect`."),
    ("did_not_look", "", "Name in the prompt what to look at, and check that the job still has its tools."),
    ("call_as_text", "", "Check the model server's tool-call parser and chat template, or try another model."),
    ("cut_off", "", "Raise the model's output limit, ask for a shorter answer, or read the model server's log."),
    ("garbage", "", "Check the model's sampling settings and context size, or try another model."),
    ("report_swallowed", "", "Tell the job in its prompt to write [SILENT] alone, or not at all."),
    ("work_abandoned", "", "Tell the job to do the work itself, or take `delegation` out of its toolsets."),
    ("claim_disproved|judged_undone", "", "Read a sample's transcript, and say in the prompt what counts as done."),
    ("over_limit", "", "Look for a loop in a sample's timeline, or raise the limit in policy.yaml."),
    (
        "denied|terminal_denied",
        "",
        "Allow the call in policy.yaml (see `hermes-tool-policy explain`), or change the prompt.",
    ),
    ("tool_error", r"command not found|exit 127", "Install the program, or put it on the service's PATH."),
    ("tool_error", r"^(web|browser).*(not found|\b404\b)", "Update or drop the address that the job fetches."),
    ("tool_error", r"not found|no such file", "Give the right absolute path in the prompt, or create the file."),
    ("tool_error", r"permission|read-only", "Give Hermes' user access, or point the job at a place that it may use."),
    ("tool_error", r"timed? ?out", "Check the service that the tool waits for, or raise the tool's timeout."),
    ("tool_error", r"^patch.*(match|find)", "Have the agent read the file just before it patches it."),
    ("tool_error", "^terminal", _TERMINAL_ADVICE),
    ("trial_blocked", "", "Fix the provider or the set-up, then run the suite again."),
    ("trial_fail|trial_flaky", "", "Read a sample's trace with `hermes-eval transcript`."),
)


@dataclass(frozen=True)
class Mode:
    """One recognisable way to fail."""

    kind: str  # ended_badly, tool_errors or suite_trial
    cause: str  # a key of TITLES
    tool: str | None = None  # the one that failed
    text: str | None = None  # the error, with the parts that vary masked
    example: str | None = field(default=None, compare=False)  # one such error, with only its secrets masked

    def title(self) -> str:
        """Name the mode in one line, which fits every failure of this mode."""
        return self._with(self.text)

    def in_own_words(self) -> str:
        """Name the mode in one line with the real error, for people who have to mend it."""
        return self._with(self.example or self.text)

    def key(self) -> str:
        """Return `CAUSE: SIGNATURE`, by which an open alert tells a new cause from one that it has told."""
        if self.cause in FINDINGS:  # their evidence differs every time
            return self.cause
        statuses = _HTTP_STATUS.findall(self.example or "")  # a signature has `N` for those that a script prints
        return f"{self.cause}: {self.tool or ''} {self.text or ''}{''.join(statuses)}"

    def _with(self, error: str | None) -> str:
        title = TITLES.get(self.cause, self.cause)
        if self.tool:
            title += f" in {self.tool}"
        return f"{title}: {error}" if error else title

    def next_step(self) -> str | None:
        """Say what to try, if this mode is a known one."""
        subject = f"{self.tool or ''} {self.text or ''}"
        for causes, pattern, advice in _NEXT_STEPS:
            if self.cause in causes.split("|") and re.search(pattern, subject, re.IGNORECASE):
                return advice
        return None


class _Error(NamedTuple):
    """One of a record's errors."""

    signature: str | None
    own_words: str | None


def modes_of(run: StoredRun) -> list[Mode]:
    """Return the one mode of a run that ended badly, or one for each different error of a run with tool errors."""
    if isinstance(run, Attempt) and run.cause in FINDINGS:  # the evidence differs every time, so it groups nothing
        return [Mode(run.labels.result, str(run.cause), None, None, run.error)]
    if isinstance(run, Attempt) and run.cause:
        return [Mode(run.labels.result, run.cause, None, run.error_signature, run.error)]
    record = run.record()
    tool_modes = []
    commonest: dict[str, _Error] = {}  # of each source
    for stored in sorted(mappings(record.get("errors")), key=lambda error: -(number(error.get("count")) or 0)):
        source, own_words = str(stored.get("source")), text(stored.get("message"))
        error = _Error(_error_text(stored.get("text")), own_words and _PREAMBLE.sub("", own_words))
        commonest.setdefault(source, error)
        if source in _TOOL_CAUSES:
            tool_modes.append(Mode(TOOL_ERRORS, _TOOL_CAUSES[source], text(stored.get("tool")), *error))
    if not tool_modes:
        used = list(mapping(record.get("tools")))
        tool_modes.append(Mode(TOOL_ERRORS, "tool_error", used[0] if len(used) == 1 else None))
    if run.labels.result == TOOL_ERRORS:
        return list(dict.fromkeys(tool_modes))
    return [_ending_mode(run, record, commonest, tool_modes[0])]


def _ending_mode(run: StoredRun, record: Mapping[str, object], errors: Mapping[str, _Error], tool_mode: Mode) -> Mode:
    """Return the mode of a run that ended badly, from its commonest error of each source and of its tools."""
    reason = ending(run, record)
    end_reason = text(record.get("end_reason")) or ""
    if re.search(r"idle for|inactivity", f"{errors.get('cron')} {end_reason}"):
        return Mode(ENDED_BADLY, "cron_timeout", example=errors["cron"].own_words if "cron" in errors else None)
    if reason == "hard_stopped":
        return Mode(ENDED_BADLY, reason, tool_mode.tool, tool_mode.text, tool_mode.example)
    if reason == "interrupted" and "near_run_cap" in texts(record.get("degraded_reasons")):
        return Mode(ENDED_BADLY, "run_cap")
    if reason == "interrupted" and (by_whom := re.search(r"\((.+)\)", end_reason)):
        return Mode(ENDED_BADLY, reason, None, signature(by_whom[1]), by_whom[1])
    if reason in ("not_delivered", "attachment_lost", "job_failed", "over_limit", "expectation"):
        return Mode(ENDED_BADLY, reason, None, cause_of(reason, record, own_words=False), cause_of(reason, record))
    if reason != "error":
        return Mode(ENDED_BADLY, reason)
    if "ending" in errors:
        return Mode(ENDED_BADLY, "provider_error", None, *errors["ending"])
    if "cron" in errors and not end_reason:
        return Mode(ENDED_BADLY, "cron_error", None, *errors["cron"])
    if "api" in errors and not end_reason:
        return Mode(ENDED_BADLY, "provider_error", None, *errors["api"])
    return Mode(ENDED_BADLY, reason, None, signature(end_reason) or None, end_reason or None)


def trial_mode(failure: Mapping[str, object]) -> Mode:
    """Return a failed trial's mode, which is the same for the same task and graders, or the same blocking trouble."""
    status = (text(failure.get("status")) or "fail").lower()
    if status == "blocked":
        return Mode(TRIAL, "trial_blocked", text=_error_text(failure.get("detail")))
    graders = ", ".join(sorted(set(texts(failure.get("graders")))))
    task = text(failure.get("task_id")) or "?"
    return Mode(TRIAL, f"trial_{status}", text=f"{task} ({graders})" if graders else task)


def _error_text(stored: object) -> str | None:
    """Return a stored error without Hermes' preamble, and with the parts that vary masked."""
    message = text(stored)
    return signature(_PREAMBLE.sub("", message)) if message else None
