"""Play jobs into a home as Hermes would leave them: in agent.log, in its stores and in the transcripts at once.

Times are seconds since the epoch. The log is written in UTC, so collect it with `--tz UTC`.
"""

import json
from datetime import UTC, datetime

from .logs import Log
from .stores import Cron, Kanban, State, iso

OUTAGE = "HTTP 503: Loading model"
DISK_FULL = "Script exited with code 3\nstderr:\ndisk is full"
EMPTY_FEED = "the feed was empty"
CHAT_GONE = "Telegram send failed: chat not found"
ANSWER = "All three hosts are up, and last night's backups are in place."
MARKUP = '<tool_call>\n{"name": "read_file", "arguments": {"path": "hosts.txt"}}\n</tool_call>'


class Story:
    """One profile's part of a home. Nothing reaches agent.log before `write_log`."""

    def __init__(self, root, profile="default"):
        self.profile = profile
        self.folder = root if profile == "default" else root / "profiles" / profile
        self.cron, self.state, self.board = Cron(self.folder), State(self.folder), Kanban(root)
        self.lines = []
        jobs_file = self.cron.folder / "jobs.json"
        if jobs_file.exists():
            self.cron.jobs = {job["id"]: job for job in json.loads(jobs_file.read_text())["jobs"]}

    def job(self, job_id, name, created, every_s, **fields):
        minutes = every_s // 60
        schedule = {"kind": "interval", "minutes": minutes, "display": f"every {minutes}m"}
        times = {"created_at": iso(created), "next_run_at": iso(created + every_s)}
        self.cron.job(job_id, name, schedule=schedule, schedule_display=schedule["display"], **times | fields)

    def script(self, job_id, name, created, every_s):
        self.job(job_id, name, created, every_s, script="backup.sh", no_agent=True)

    def fire(self, job_id, at, how="good", tokens=5000):
        """Fire a job, and return its session; a script has none.

        `how` is good, outage, tool error (which the agent gets past), markup, denied, lost (not delivered), or failed
        (which only Hermes' stores show).
        """
        job = self.cron.jobs[job_id]
        self.cron.change(job_id, next_run_at=iso(at + 60 * job["schedule"]["minutes"]))
        if job["no_agent"]:
            self.cron.fire(job_id, at, took=5, error=DISK_FULL if how == "failed" else None)
            return None
        session = f"cron_{job_id}_{datetime.fromtimestamp(at, UTC):%Y%m%d_%H%M%S}"
        log = _log_at(at).cron(f"Running job '{job['name']}' (ID: {job_id})")
        self._turn(log, session, "cron", job["prompt"], how, tokens)
        error = {"outage": f"RuntimeError: {OUTAGE}", "failed": EMPTY_FEED}.get(how)
        if how == "outage":
            log.cron(f"Job '{job['name']}' failed: {error}", "ERROR")
        else:
            log.cron(f"Job '{job['name']}' completed successfully")
        if how == "lost":
            log.cron(f"Job '{job_id}': delivery error: {CHAT_GONE}", "ERROR", after=30)
        self.lines += log.lines
        lost = CHAT_GONE if how == "lost" else None
        self.cron.fire(job_id, at, took=_now(log) - at + 0.1, error=error, delivery_error=lost)
        return session

    def card(self, card_id, title, at, how="good"):
        """Let a worker try a new card, and return its session. `how` is good, tool error, blocked or left open."""
        status, outcome, columns = {
            "blocked": ("blocked", "blocked", {"summary": "Which of the two limits holds?"}),
            "left open": ("ready", "crashed", {"error": "worker exited cleanly (rc=0) - protocol violation"}),
        }.get(how, ("done", "completed", {"summary": ANSWER}))
        session = f"{datetime.fromtimestamp(at, UTC):%Y%m%d_%H%M%S}_{card_id[-6:]}"
        log = _log_at(at)
        closing_call = {"completed": "kanban_complete", "blocked": "kanban_block"}.get(outcome)
        self._turn(log, session, "cli", f"work kanban task {card_id}", how, 5000, closing_call)
        self.lines += log.lines
        self.board.card(card_id, title, status, assignee=self.profile, created_at=int(at) - 60)
        self.board.attempt(card_id, at, outcome, took=_now(log) - at + 1, profile=self.profile, **columns)
        return session

    def write_log(self, until=float("inf")):
        """Append the lines up to a moment to agent.log, in order."""
        due = sorted(line for line in self.lines if _time_of(line) <= until)
        self.lines = [line for line in self.lines if _time_of(line) > until]
        _append(self.folder / "logs" / "agent.log", due)

    def _turn(self, log, session, platform, prompt, how, tokens, closing_call=None):
        log.start(session, prompt, platform)
        self.state.session(session, _now(log), source=platform, model="m1", system_prompt="Be brief.")
        messages = [(_now(log), {"role": "user", "content": prompt})]
        if how == "outage":
            failed = f"API call failed after 3 retries. {OUTAGE} | provider=custom model=m1 msgs=2"
            log.line(failed, session, "ERROR", after=9)
        else:
            for tool, result in _calls(how, closing_call):
                messages += self._call(log, session, tokens, tool, result)
            log.reply(session, tokens)
            answer = MARKUP if how == "markup" else ANSWER
            messages.append((_now(log), {"role": "assistant", "content": answer, "finish_reason": "stop"}))
            log.end(session)
        self.state.insert("messages", *({"session_id": session, "timestamp": at} | row for at, row in messages))

    def _call(self, log, session, tokens, tool, result):
        """Log one tool call, and return its two messages with their times."""
        log.reply(session, tokens)
        asked_at, call_id, text = _now(log), f"call_{log.calls[session]}", json.dumps(result)
        if "[tool-policy]" in text:
            deny = {"schema": 1, "ts": iso(asked_at), "session_id": session, "profile": self.profile, "tool": tool}
            deny.update(mode="enforce", decision="deny", blocked=True, rule="tools.terminal.action")
            _append(self.folder / "tool-policy" / "decisions.jsonl", [json.dumps(deny)])
            log.tool(session, tool)  # the log shows a denied call as a success
        elif "error" in result:
            log.tool_error(session, text, tool)
        else:
            log.tool(session, tool)
        request = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": "{}"}}
        return [
            (asked_at, {"role": "assistant", "content": "", "tool_calls": json.dumps([request])}),
            (_now(log), {"role": "tool", "content": text, "tool_call_id": call_id, "tool_name": tool}),
        ]


def _calls(how, closing_call):
    """List the tool and the result of each call of a turn."""
    if how == "markup":
        return []
    calls = [("read_file", {"content": "ash up; birch up; cedar up"})]
    if how == "tool error":
        calls.insert(0, ("read_file", {"error": "File not found: /srv/hosts.txt"}))
    if how == "denied":
        calls.append(("terminal", {"error": "[tool-policy] The terminal is not allowed here."}))
    if closing_call:
        calls.append((closing_call, {"ok": True}))
    return calls


def _log_at(at):
    return Log(datetime.fromtimestamp(at, UTC).replace(tzinfo=None).isoformat())


def _now(log):
    return log.now.replace(tzinfo=UTC).timestamp()


def _time_of(line):
    return datetime.fromisoformat(line[:23].replace(",", ".")).replace(tzinfo=UTC).timestamp()


def _append(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
