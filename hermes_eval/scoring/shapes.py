"""All of Hermes' wording that scoring understands. A new line shape is a new row of SHAPES.

Logger names move between releases, so a shape describes the message alone. The first row that fits is taken.
"""

from typing import NamedTuple

from ..record import CardState, Outcome

STAMP = r"[12]\d\d\d-\d\d-\d\d \d\d:\d\d:\d\d,\d\d\d"
NO_STAMP = "-" * 23  # stands in the place of the timestamp in slices that have none
LEVEL = r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"


class Shape(NamedTuple):
    """A message that starts with the literal `head`. The groups of `rest` are the event's fields.

    `sample` is such a message. `spill` is how many characters of free text, newlines included, the last group can hold.
    """

    event: str
    head: str
    rest: str
    sample: str
    spill: int = 0


# Python is slow to enter a repeated or optional group, so each is the second half of an alternative.
# No group is possessive: early releases of Python 3.11, Debian 12's among them, match those wrongly.
_COUNT = r"(\d{1,15}+)"
_SECONDS = r"(\d{1,9}+\.?\d{0,20}+)"
_WORDS = r"([^ \n]*+|[^ \n]++(?: [^ =\n]++(?= )){1,9})"  # the value of a key=value pair; it may hold spaces
_MORE = r"(?:|(?: \w+=\S*+){1,12}?)"  # pairs that a later release might add
_LINE_BREAK = r"\n(?!\d{4}-\d\d-\d\d |-{23})"  # inside a record, so not before the next one's stamp
_GOES_ON = rf"(?:.|{_LINE_BREAK})"  # any character of a record that has several lines
# A plain reason; one whose brackets hold any text, newlines too; any other.
_REASON = rf"(\w++(?:\([^ \n()]*+\)|)|\w++\({_GOES_ON}{{0,300}}?\)|.{{1,300}}?)"
_ENDING = rf"reason={_REASON} model={_WORDS}{_MORE} api_calls={_COUNT}/(\d*+)(.{{0,400}}) session=(\S*+)(.*+)"
_ATTEMPT = r"(?:.{0,100}? thread=(\S*)|)(?:.{0,400}? model=(.{0,200}?) summary=|)"
# The scheduler quotes a job's id or its name, which may hold quotes and line breaks.
_ID = r"([^\s']++)': "
_NAME = rf"(?![0-9a-f]{{12}}': )(.{{0,300}}?|(?=.{{0,300}}+{_LINE_BREAK}){_GOES_ON}{{0,300}}?)'"
_NAME_AND_ID = rf"{_NAME} \(ID: ([^\s)]+)\)"
_NO_TARGET = r"deliver=\S+ but no origin or home channels.*"
LOST_ATTACHMENT = (
    r"media send failed |(?:cannot|failed to) send media |attachment dropped "
    r"|\d+ media attachment\(s\) (?:not delivered|dropped) "
)
FAILURE_TEXT = 50_000  # a failed job's text has no limit, and its traceback repeats it

_ENDED = "Turn ended: reason=unknown model=m api_calls=2/90 budget=2/90 response_len=4 session=s"

SHAPES = (
    # The turn
    Shape("reply", "API call #",
          rf"{_COUNT}: model={_WORDS} provider={_WORDS}{_MORE} in=(\d{{1,15}}|\?) out=(\d{{1,15}}|\?)"
          rf"(?: total=\S++|){_MORE} latency={_SECONDS}s"
          rf"(?:$|(?:{_MORE} cache={_COUNT}/\S*+(?: \(\S*+|)|)(?:{_MORE} write={_COUNT}|))(.*+)",
          "API call #2: model=m provider=p in=2000 out=9 total=2009 latency=1.1s cache=500/2000 (25%) write=70 id=r1"),
    Shape("tool", "tool ", rf"(\S++) completed \({_SECONDS}s, {_COUNT} chars[,)]",
          "tool read_file completed (0.20s, 115 chars)"),
    Shape("tool_error", "Tool ", rf"(\S++) returned error \({_SECONDS}s\):? ?(.*)",
          'Tool read_file returned error (0.04s): {"error": "File not found"}', 200),
    Shape("start", "conversation turn: ",
          rf"session={_WORDS}{_MORE} model={_WORDS} provider={_WORDS}{_MORE} platform=(\S++){_MORE} history=(\d+)(.*)",
          "conversation turn: session=s model=m provider=p platform=cli history=0 msg='Tidy the notes'"),
    Shape("ending", "Turn ended: ", _ENDING, _ENDED),
    Shape("ending", "Turn ended with ", rf".{{0,200}}?Turn ended: {_ENDING}",
          f"Turn ended with pending tool result (agent may appear stuck). {_ENDED} last_tool=patch"),
    Shape("goodbye", "CLI cleanup ", r".{0,100}?for session (\S+) ",
          "CLI cleanup calling memory shutdown for session s with 4 message(s)"),
    Shape("compressing", "context compression started: ", r"session=(\S+) messages=(\d+)",
          "context compression started: session=s messages=40 tokens=~1,234 model=m focus=None"),
    Shape("compressed", "context compression done: ", r"session=(\S+) messages=(\d+)",
          "context compression done: session=s messages=40->6 rough_tokens=~400"),
    Shape("codex", "codex app-server thread ", r"(?:started|resumed): ",
          "codex app-server thread started: id=01aa4c7e profile=workspace-write cwd=/srv/work"),
    Shape("over_limit", "[tool-policy] over_limit: ",
          r"limit=(\S++) used=([\d.]{1,24}+) max=([\d.]{1,24}+) session=(.+)",
          "[tool-policy] over_limit: limit=tool_calls used=200 max=200 session=child parent=s"),

    # Failures that a `Tool … returned error` line may repeat
    Shape("tool_failed", "tool ", rf"(\S++) failed \({_SECONDS}s\):? ?(.*)",
          'tool read_file failed (0.04s): {"error": "File not found"}', 200),
    Shape("tool_stopped", "tool ", r"(\S++) (cancelled|abandoned) ", "tool web_search cancelled (1.00s)"),
    Shape("tool_stopped", "sequential tool ", r"(\S++) (timed out|abandoned) ",
          "sequential tool web_search timed out after 420.0s"),
    Shape("batch_timeout", "concurrent tool batch timed out after ", rf"{_SECONDS}s; .{{0,30}}?running: (.+)",
          "concurrent tool batch timed out after 420.0s; 2 tool(s) still running: web_search, web_extract"),

    # Failed requests
    Shape("api_error", "API call failed (attempt ", rf"(\d+)/{_ATTEMPT}(.*)",
          "API call failed (attempt 1/3, not retryable) error_type=E thread=t:1 model=m summary=HTTP 400: no", 500),
    Shape("api_error", "Invalid API response (retry ", r"(\d+)/\d+\): ()()(.*)",
          "Invalid API response (retry 1/3): no choices", 500),
    Shape("repeat_answered", "Streaming 5xx re-issued non-streaming successfully", "",
          "Streaming 5xx re-issued non-streaming successfully for p/m (not latched: the 5xx may be transient)."),
    Shape("repeat_failed", "Non-streaming unmask probe ", r"(?:failed|surfaced the underlying error): (.*)",
          "Non-streaming unmask probe failed: Error code: 500", 2000),
    Shape("fallback", "Fallback activated: ", r".{0,200}? (?:→|->) (.{1,200}?) \(", "Fallback activated: m → m2 (p)"),
    Shape("fallback", "Profile ", r".{0,400}? refused for billing/credits .{1,3} using fallback (.{1,200}?) via ",
          "Profile default: m via p refused for billing/credits — using fallback m2 via p. Top up credits"),

    # Endings that get no `Turn ended` line
    Shape("fatal", "Non-retryable client error", r"(.*)", "Non-retryable client error: Error code: 401", 2000),
    Shape("fatal", "API call failed after ", r"(\d+ retries.*)", "API call failed after 3 retries. HTTP 500", 500),
    Shape("fatal", "Invalid API response after ", r"(\d+ retries.*)", "Invalid API response after 3 retries."),
    Shape("fatal", "Context length exceeded:", r"(.*)", "Context length exceeded: 140,000 tokens."),
    Shape("fatal", "Context compression failed after ", r"(\d+ attempts.*)",
          "Context compression failed after 3 attempts; rebuilt request remains over threshold at ~9,000 tokens."),
    Shape("fatal", "Context overflow (", r"(.*)", "Context overflow (context_overflow) with auto-compaction disabled"),
    Shape("fatal", "Provider context rejection not explained ", r"(.*)",
          "Provider context rejection not explained by request size (~9 of 99 tokens); skipping compression: no", 300),
    Shape("fatal", "413 payload too large", r"(.*)", "413 payload too large. Cannot compress further."),
    Shape("fatal", "413 compression failed after ", r"(.*)", "413 compression failed after 3 attempts."),
    Shape("fatal", "Output-cap error ", r"(.*)", "Output-cap error not routed into compression: too many", 300),
    Shape("fatal", "Model declined to respond ", r"(\(finish_reason=\w+\))",
          "Model declined to respond (finish_reason=content_filter). model=m"),
    Shape("fatal", "turn deferred: compression", r"([^(\n]*)",
          "turn deferred: compression lock held by another path (session=s holder=h)"),
    Shape("fatal", "Turn-start preflight compression timed out", r"()",
          "Turn-start preflight compression timed out — ending turn with typed recovery result: too slow"),
    Shape("fatal", "Interpreter is shutting down", r"( .{1,3} abandoning turn)",
          "Interpreter is shutting down — abandoning turn during API call #2 (cannot schedule new futures)"),
    Shape("fatal", "codex app-server turn failed", r"()", "codex app-server turn failed"),
    Shape("fatal", "codex app-server session retired ", r"(\(turn error: (?!None\)).*)",
          "codex app-server session retired (turn error: turn timed out after 600s)"),
    Shape("session_busy", "session turn lease wait timed out for ", r"(.+)", "session turn lease wait timed out for s"),
    Shape("watchdog", "Turn liveness watchdog aborted turn for session ", r"(.{1,200}?): no progress",
          "Turn liveness watchdog aborted turn for session s: no progress for 600.2s; turn interrupted"),

    # A kanban worker in goal mode, between its turns
    Shape("goal_judged", "kanban goal loop: turn ", r"\d+/\d+ verdict=(.*)",
          "kanban goal loop: turn 1/20 verdict=continue reason=the index page is missing", 150),
    Shape("goal_over", "kanban goal loop: task ", r"(\S++) ([a-z]++)",
          "kanban goal loop: task t_2c9e51a0 exhausted 2/2 turns; blocking"),
    Shape("goal_over", "kanban goal loop: reviewer returned task ", r"(\S++) for (changes)",
          "kanban goal loop: reviewer returned task t_2c9e51a0 for changes after 1 turn(s)"),

    # The cron scheduler, about a job that it names by id
    Shape("delivered", "Job '", rf"{_ID}delivered to ", "Job 'j1': delivered to telegram:400100 via live adapter"),
    Shape("delivery_failed", "Job '",
          rf"{_ID}((?:delivery error: |delivery to |no delivery target resolved|failed to load gateway config"
          r"|unknown platform |platform '|standalone send |bot-chat delivery |failed to resolve bot-chat "
          r"|live adapter (?:send|delivery) (?!.*(?:falling back to standalone|assuming delivered|delivered \d))).*)",
          "Job 'j1': platform 'discord' not configured/enabled", 500),
    Shape("delivery_failed", "Job '", rf"{_ID}((?:{LOST_ATTACHMENT}).*)",
          "Job 'j1': media send failed for /srv/out/sales.png: Connection Closed", 500),
    Shape("delivery_failed", "Delivery failed for job ", r"(\S+): (.*)", "Delivery failed for job j1: no route", 500),
    Shape("job_not_run", "Job '",
          rf"{_ID}((?:Restart-safe cron worker dispatch failed|monitor source failed|no_agent=True "
          r"|Cron job has nothing to run|refusing to run (?!.{1,3} unsafe provider)).*)",
          "Job 'j1': Restart-safe cron worker dispatch failed: cannot create a systemd scope", 500),
    Shape("job_crashed", "Job '", rf"{_ID}(Restart-safe cron worker failed after handoff.*)",
          "Job 'j1': Restart-safe cron worker failed after handoff: exit 137", 500),
    Shape("job_crashed", "Error processing job ", r"(\S+): (.*)", "Error processing job j1: disk full", 500),
    Shape("job_aborted", "Job '",
          rf"{_ID}((?:fire claim ownership lost;|fire_claim could not be renewed|skipping delivery after fire claim"
          r"|transport cancellation arrived).*)",
          "Job 'j1': fire claim ownership lost; interrupting stale run"),
    Shape("job_unanswered", "Job '", rf"{_ID}(session ended without a final assistant message|abnormal empty turn)",
          "Job 'j1': session ended without a final assistant message (lifecycle=interrupted) — booking run as …"),
    Shape("shutdown", "Shutdown (", r"[^)\n]*+\): marked \d+ in-flight cron job\(s\) interrupted: (.+)",
          "Shutdown (post-interrupt): marked 2 in-flight cron job(s) interrupted: j1, j2"),

    # And about one that it names by name
    Shape("job_start", "Running job '", _NAME_AND_ID, "Running job 'digest' (ID: j1)"),
    Shape("job_done", "Job '", rf"{_NAME} completed successfully *$", "Job 'digest' completed successfully"),
    Shape("job_idle", "Job '", rf"(?!{_GOES_ON}{{0,300}}?' failed: \w*Error: ){_NAME} idle for \d",
          "Job 'digest' idle for 602s (inactivity limit 600s)"),
    Shape("job_refused", "Job '",
          rf"{_NAME_AND_ID}: (blocked by prompt-injection scanner|BLOCKED by pre-dispatch .*)",
          "Job 'digest' (ID: j1): BLOCKED by pre-dispatch config validation — no key (no LLM call was made)"),
    Shape("job_not_dispatched", "Job '", rf"{_NAME} (not dispatched.*)",
          "Job 'digest' not dispatched — interpreter is shutting down"),
    Shape("job_not_dispatched", "Job '", rf"{_NAME} (missed its scheduled time) \(.{{0,80}}\)\. (?:Fast-forw|Skipping)",
          "Job 'digest' missed its scheduled time (2026-03-14T03:00:00, grace=7200s). Fast-forwarding to next run: …"),
    Shape("no_target", "Job '",
          rf"(?!.{{0,300}}?' failed: ){_NAME}: ({_NO_TARGET})",
          "Job 'digest': deliver=origin but no origin or home channels — skipping delivery"),
    Shape("no_target", "Job '", rf"{_ID}({_NO_TARGET})",  # a job with no name
          "Job '3fa81c52d907': deliver=origin but no origin or home channels — skipping delivery"),
    Shape("job_failed", "Job '", rf"{_NAME} failed: (.*)", "Job 'digest' failed: KeyError: 7", FAILURE_TEXT),
    Shape("skill_missing", "Cron job '", rf"{_NAME}: (?:skill not found|skill '|bundle '|Ambiguous skill name)",
          "Cron job 'digest': skill not found, skipping — Skill 'gone' not found."),

    # A gateway, which up to 0.19 may log the chats of other profiles
    Shape("gateway_start", "Starting Hermes Gateway", r"\.\.\.", "Starting Hermes Gateway..."),
    Shape("connected", "✓ ", r"(\w++) (?:re|)connected(?: \(profile: ([\w.-]++)\)|)",
          "✓ telegram connected (profile: docs)"),

    # Records that matter only because their text may go on in the next lines
    Shape("text", "Prompt: ", r"(.*)", "Prompt: [IMPORTANT: You are running as a scheduled cron job.", 100),
    Shape("text", "Retrying API call ", r"(.*)", "Retrying API call in 2.6s (attempt 1/3) error=HTTP 500", 2000),
    Shape("text", "Streaming failed ", r"(.*)", "Streaming failed before delivery: Error code: 503", 2000),

    # Run lines that fit no row above: cut off, damaged, or changed by a later release
    Shape("miss", "API call #", r"(?=\d*(?:: |$))()", "API call #2: model=m prov"),
    Shape("miss", "conversation turn", r"()", "conversation turn: sess"),
    Shape("miss", "Turn ended", r"()", "Turn ended: reason=text_resp"),
    Shape("miss", "tool ", r"\S++ (?:completed|failed) ()\(", "tool read_file completed (0.2"),
    Shape("miss", "Tool ", r"\S++ returned error()", "Tool read_file returned error (0"),
)  # fmt: skip

# Events whose first field is given with its head, as the whole message.
WITH_HEAD = ("fatal", "miss")

# A record that goes on in the next line: an ending in the middle of its reason, or a job's line in that of its name.
OPEN_RECORD = (
    r"(?s)Turn ended: reason=\w+\((?:(?! session=|\n\d{4}-\d\d-\d\d ).){0,500}\Z"
    r"|cron\.\w+: (?:Running job|Cron job|Job) '"
    r"(?:(?!': |' (?:\(ID: |\(no_agent|completed s|failed: |idle for|not disp|already r|missed its)"
    r"|\n\d{4}-\d\d-\d\d ).){0,300}\Z"
)

REVIEW_PROMPT = "Review the conversation above"
REVIEW_THREAD = "bg-review"
REVIEW_TURN_LIMIT = "16"
DEFAULT_TURN_LIMIT = "90"
REVIEW_CANCELLED = "(background_review_superseded)"  # in an end reason
KANBAN_PROMPT = r"work kanban task (t_\w+)"
# The prompts of a worker's further turns, which Hermes starts only while the card is open.
KANBAN_CONTINUATIONS = (
    "[Continuing toward this kanban task",
    "[The work looks complete, but the task is still open",
    "[System: the previous turn ended UNFINISHED",
)
SKILL_MISSING_PROMPT = "[IMPORTANT: The following skill(s) were listed for this job but could not"
JOB_TIMEOUT = "TimeoutError: Cron job"
EMPTY_ANSWER = " response_len=0"
# A reply's `in=` is a sum over several models with this provider, and over several passes with this suffix.
SUMMING_PROVIDER = "moa"
SUMMED_SUFFIX = " in_summed="
CRON_SESSION = r"cron_(.+)_\d{8}_\d{6}"
# The loggers of the start line before 0.17, when subagents had no platform of their own.
EARLY_LOGGERS = ("run_agent", "agent.conversation_loop")
DENY_MARKER = "[tool-policy]"
LIMIT_MARKER = "[tool-policy] Rule limits."

_SUBAGENT_STATUS = r'"task_index": \d+, "status": "'
# Hermes logs a result as an error if "error" or "failed" stands in it, even if it begins by reporting success.
SUCCESS = {
    "delegate_task": rf'\{{"results": \[\{{{_SUBAGENT_STATUS}completed"(?!.*{_SUBAGENT_STATUS}(?!completed)\w+")',
    "execute_code": r'\{"status": "success"',
    "todo": r'\{"todos": \[',
    "todo_list": r'\{"todos": \[',
}

# What a successful call does to the worker's card.
CARD_TOOLS: dict[str, CardState] = {
    "kanban_complete": "completed",
    "kanban_block": "blocked",
    "kanban_request_review": "review",
    "kanban_request_changes": "review",
}
# Tools through which a worker can close its card, with `hermes kanban complete`, and the log would not show it.
SHELL_TOOLS = frozenset({"terminal", "process", "process_manage", "execute_code", "browser_exec", "delegate_task"})
# The card's state by the word after its id in the goal loop's last line. The loop blocks a card that was left open.
GOAL_ENDINGS: dict[str, CardState] = {
    "completed": "completed",
    "blocked": "blocked",
    "handed": "review",
    "changes": "review",
    "exhausted": "open",
    "judged": "open",
}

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
