"""Every line shape of Hermes' that scoring understands. A new shape is a new row here, and a new fixture.

Logger names move between releases, so a shape describes the message alone.
"""

from typing import NamedTuple

from ..record import Outcome

STAMP = r"[12]\d\d\d-\d\d-\d\d \d\d:\d\d:\d\d,\d\d\d"
NO_STAMP = "-" * 23  # stands in the place of the timestamp in slices that have none
LEVEL = r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"


class Shape(NamedTuple):
    """A message that starts with the literal `head`. The groups of `rest` are the event's fields.

    `spill` is how many characters of free text, newlines included, the last group can hold.
    """

    event: str
    head: str
    rest: str
    spill: int = 0


# Python is slow to enter a repeated or optional group, so each is the second half of an alternative.
# No group is possessive: early releases of Python 3.11, Debian 12's among them, match those wrongly.
_COUNT = r"(\d{1,15}+)"
_SECONDS = r"(\d{1,9}+\.?\d{0,20}+)"
_WORDS = r"([^ \n]*+|[^ \n]++(?: [^ =\n]++(?= )){1,9})"  # the value of a key=value pair; it may hold spaces
_MORE = r"(?:|(?: \w+=\S*+){1,12}?)"  # pairs that a later release might add
# A plain reason; one whose brackets hold any text, newlines too; any other.
_REASON = r"(\w++(?:\([^ \n()]*+\)|)|\w++\((?:.|\n(?!\d{4}-\d\d-\d\d |-{23})){0,300}?\)|.{1,300}?)"
_ENDING = rf"reason={_REASON} model={_WORDS}{_MORE} api_calls={_COUNT}/(\d*+).{{0,400}} session=(\S*+)(.*+)"
_ATTEMPT = r"(?:.{0,100}? thread=(\S*)|)(?:.{0,400}? model=(.{0,200}?) summary=|)"
_JOB = r"(.{0,300}?)'"
FAILURE_TEXT = 50_000  # a failed job's text has no limit, and its traceback repeats it

SHAPES = (
    Shape(
        "reply",
        "API call #",
        rf"{_COUNT}: model={_WORDS} provider={_WORDS}{_MORE} in=(\d{{1,15}}|\?) out=(\d{{1,15}}|\?)"
        rf"(?: total=\S++|){_MORE} latency={_SECONDS}s(?:$|{_MORE} cache={_COUNT}/|)",
    ),
    Shape("tool", "tool ", rf"(\S++) completed \({_SECONDS}s, {_COUNT} chars[,)]"),
    Shape("tool_error", "Tool ", rf"(\S++) returned error \({_SECONDS}s\):? ?(.*)", 200),
    Shape(
        "start",
        "conversation turn: ",
        rf"session={_WORDS}{_MORE} model={_WORDS} provider={_WORDS}{_MORE} platform=(\S++){_MORE} history=(\d+)(.*)",
    ),
    Shape("ending", "Turn ended: ", _ENDING),
    Shape("ending", "Turn ended with ", rf".{{0,200}}?Turn ended: {_ENDING}"),
    Shape("goodbye", "CLI cleanup ", r".{0,100}?for session (\S+) "),
    # Failures that a `Tool … returned error` line may repeat.
    Shape("tool_failed", "tool ", rf"(\S++) failed \({_SECONDS}s\):? ?(.*)", 200),
    Shape("tool_stopped", "tool ", r"(\S++) (cancelled|abandoned) "),
    Shape("tool_stopped", "sequential tool ", r"(\S++) (timed out|abandoned) "),
    Shape("batch_timeout", "concurrent tool batch timed out after ", rf"{_SECONDS}s; .{{0,30}}?running: (.+)"),
    Shape("api_error", "API call failed (attempt ", rf"(\d+)/{_ATTEMPT}(.*)", 500),
    Shape("api_error", "Invalid API response (retry ", r"(\d+)/\d+\): ()()(.*)", 500),
    Shape("fallback", "Fallback activated: ", r".{0,200}? (?:→|->) (.{1,200}?) \("),
    Shape("compressing", "context compression started: ", r"session=(\S+) messages=(\d+)"),
    Shape("compressed", "context compression done: ", r"session=(\S+) messages=(\d+)"),
    # Endings that get no `Turn ended` line.
    Shape("fatal", "Non-retryable client error", r"(.*)", 2000),
    Shape("fatal", "API call failed after ", r"(\d+ retries.*)", 500),
    Shape("fatal", "Invalid API response after ", r"(\d+ retries.*)"),
    Shape("fatal", "Context length exceeded:", r"(.*)"),
    Shape("fatal", "Context compression failed after ", r"(\d+ attempts.*)"),
    Shape("fatal", "Context overflow (", r"(.*)"),
    Shape("fatal", "413 payload too large", r"(.*)"),
    Shape("fatal", "413 compression failed after ", r"(.*)"),
    Shape("fatal", "Output-cap error ", r"(.*)", 300),
    Shape("fatal", "Model declined to respond ", r"(\(finish_reason=\w+\))"),
    Shape("job_start", "Running job '", rf"{_JOB} \(ID: ([^\s)]+)\)"),
    Shape("job_done", "Job '", rf"{_JOB} completed successfully$"),
    Shape("job_failed", "Job '", rf"{_JOB} failed: (.*)", FAILURE_TEXT),
    Shape("job_idle", "Job '", rf"{_JOB} idle for \d"),
    Shape("job_refused", "Job '", rf"{_JOB} \(ID: ([^\s)]+)\): (blocked by prompt-injection scanner)"),
    Shape("text", "Prompt: ", r"(.*)", 100),
    Shape("text", "Retrying API call ", r"(.*)", 2000),
    Shape("text", "Streaming failed ", r"(.*)", 2000),
    # Run lines that fit no row above: cut off, damaged, or changed by a later release.
    Shape("miss", "API call #", r"(?=\d*(?:: |$))()"),
    Shape("miss", "conversation turn", r"()"),
    Shape("miss", "Turn ended", r"()"),
    Shape("miss", "tool ", r"\S++ (?:completed|failed) ()\("),
    Shape("miss", "Tool ", r"\S++ returned error()"),
)

# Events whose first field is given with its head, as the whole message.
WITH_HEAD = ("fatal", "miss")

# An ending whose reason goes on in the next line.
OPEN_ENDING = r"Turn ended: reason=\w+\("

REVIEW_PROMPT = "Review the conversation above"
REVIEW_THREAD = "bg-review"
REVIEW_TURN_LIMIT = "16"
DEFAULT_TURN_LIMIT = "90"
KANBAN_PROMPT = r"work kanban task (t_\w+)"
CRON_SESSION = r"cron_(.+)_\d{8}_\d{6}"
# The loggers of the start line before 0.17, when subagents had no platform of their own.
EARLY_LOGGERS = ("run_agent", "agent.conversation_loop")
DENY_MARKER = "[tool-policy]"

# End reasons, up to their bracket. Any other is an `error`.
OUTCOMES: dict[str, Outcome] = {
    "text_response": "completed",
    "partial_stream_recovery": "completed",
    "fallback_prior_turn_content": "completed",
    "interrupted_by_user": "interrupted",
    "interrupted_by_system": "interrupted",
    "interrupted_during_api_call": "interrupted",
    "guardrail_halt": "hard_stopped",
    "max_iterations_reached": "out_of_budget",
    "budget_exhausted": "out_of_budget",
    "review_input_budget_exhausted": "out_of_budget",
}
CUT_SHORT = (
    "partial_stream_recovery",
    "fallback_prior_turn_content",
    "text_response(finish_reason=length",
    "text_response(finish_reason=incomplete",
)

# Tools that Hermes itself lists as free of effects: the same result size twice suggests the same call twice.
READ_TOOLS = frozenset(
    {
        "read_file", "search_files", "web_search", "web_extract", "session_search", "browser_snapshot",
        "browser_console", "browser_get_images", "skill_view", "skills_list", "vision_analyze", "read_terminal",
    }
)  # fmt: skip
