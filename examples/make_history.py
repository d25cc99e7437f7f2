"""Write a Hermes home with three weeks of made-up history that ends now: `python examples/make_history.py DIR`."""

import json
import os
import random
import shutil
import sqlite3
import sys
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

# ---- The story

MINUTE, HOUR, DAY = 60, 3600, 86400
DAYS, CHANGED_DAYS_AGO = 21, 6
CHANGE = "Longer SOUL and 14 more tools"
SOUL = "You look after a small team's servers and docs.\nAnswer briefly."
LONGER_SOUL = f"{SOUL}\nBefore each step, restate the whole task and all that you have found so far."
LOCAL, HOSTED = "qwen3-30b", "claude-sonnet-4"
SECONDS_A_CALL = {LOCAL: 9, HOSTED: 4}
STAMP = ".made-up"  # marks a directory that this script may replace


@dataclass
class Job:
    """A cron job, or all chats or all cards of a profile."""

    name: str
    profile: str
    every_h: int
    models: list[str]
    api_calls: int  # of a usual run
    tools: list[str]
    prompt: str
    answer: str  # with a place for a count and a topic
    chances: dict[str, float] = field(default_factory=dict)  # of each mishap
    latest: list[str | None] = field(default_factory=list)  # the mishaps of the latest runs, so that today has news


# fmt: off
JOBS = (
    Job("inbox-triage", "default", 2, [LOCAL], 4, ["terminal", "read_file"],
        "Go through the support inbox, and say what needs a person.",
        "There are {count} new messages. One about {topic} needs a person; the others can wait.",
        {"outage": 0.01, "denied": 0.03}, ["outage", "outage"]),
    Job("daily-digest", "default", 24, [HOSTED], 7, ["web_search", "web_extract"],
        "Search for yesterday's news about the software that we run, and write a digest.",
        "Yesterday brought {count} items of note. The main one is a new release that changes {topic}.",
        {"slow site": 0.15}, ["markup"]),
    Job("link-check", "default", 6, [LOCAL], 5, ["web_extract", "read_file"],
        "Try the links of our front page, and list those that are dead.",
        "No link is dead. {count} of them redirect, among them the one about {topic}.",
        {"slow site": 0.08}),
    Job("telegram", "default", 5, [LOCAL, HOSTED], 3, ["web_search", "memory"],
        "What is new?",
        "Not much: {count} small things, and a question about {topic}."),
    Job("docs-sync", "docs", 8, [HOSTED], 6, ["read_file", "patch"],
        "Bring the API pages in line with the changelog.",
        "The changelog has {count} new entries. Most concern the page on {topic}.",
        {"loop": 0.03}),
    Job("kanban", "docs", 4, [LOCAL, HOSTED], 9, ["read_file", "write_file"],
        "Revise the page on {topic}",
        "The page on {topic} now has {count} examples.",
        {"no file": 0.1, "cap": 0.03}, [None, "no file", "blocked"]),
)
# fmt: on
TOPICS = ("backups", "billing", "exports", "log-in", "rate-limits", "search", "uploads", "webhooks")
MARKUP = '<tool_call>\n{"name": "web_search", "arguments": {"query": "release notes yesterday"}}\n</tool_call>'
OUTAGE = "HTTP 503: Loading model"
BLOCK_REASON = "The spec gives two different limits. Which one holds?"
DISK_FULL = "Script exited with code 1\nstderr:\ntar: /mnt/backup/site.tar: Cannot write: No space left on device"
CONFIG = f"""\
# Made-up prices per million tokens.
prices:
  {HOSTED}: {{input: 3, output: 15, cached: 0.3}}
  {LOCAL}: {{input: 0.1, output: 0.3}}
"""
POLICIES = {
    "default": "mode: enforce\ntools:\n  terminal: {action: allow, deny_args: {command: ['\\bgit\\s+push\\b']}}\n",
    "docs": "mode: observe\ntools:\n  write_file: {action: allow, paths: {within: [~/site/docs]}}\n",
}

# ---- The home's files

CRON_HINT = "[IMPORTANT: You are running as a scheduled cron job. DELIVERY: Your final response is delivered.]\n\n"
# Those of Hermes 0.19's columns that the history needs.
TABLES = {
    "executions": "id PRIMARY KEY, job_id, source, process_id, pid, status, claimed_at, started_at, finished_at, error",
    "tasks": "id PRIMARY KEY, title, body, assignee, status, created_at, started_at, completed_at",
    "task_runs": "id INTEGER PRIMARY KEY, task_id, profile, status, started_at, ended_at, outcome, summary, error",
    "sessions": "id PRIMARY KEY, source, model, system_prompt, parent_session_id, started_at, ended_at, end_reason",
    "messages": "id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, tool_calls, tool_name, timestamp,"
    " finish_reason",
}

rng = random.Random(1)
lines = defaultdict(list)  # path -> [(time, line)]
rows = defaultdict(list)  # (path, table) -> [row]
cron_jobs = defaultdict(list)  # profile -> [entry of jobs.json]
texts = {}  # path -> content


def new_id(digits):
    return f"{rng.getrandbits(4 * digits):0{digits}x}"


def iso(at):
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="milliseconds")


def folder_of(profile):
    return Path("" if profile == "default" else f"profiles/{profile}")


def add_json(path, at, **fields):
    lines[path].append((at, json.dumps({"schema": 1, "ts": iso(at), **fields})))


def write_home(home, now):
    """Write all that the history has gathered."""
    texts[STAMP] = ""
    texts["eval/config.yaml"] = CONFIG
    for profile, policy in POLICIES.items():
        folder = folder_of(profile)
        texts[folder / "tool-policy/policy.yaml"] = policy
        texts[folder / "SOUL.md"] = LONGER_SOUL
        texts[folder / "cron/jobs.json"] = json.dumps({"jobs": cron_jobs[profile], "updated_at": iso(now)}, indent=2)
        texts[folder / "cron/ticker_heartbeat"] = texts[folder / "cron/ticker_last_success"] = str(now)
    for path, timed_lines in lines.items():
        texts[path] = "".join(f"{line}\n" for _, line in sorted(timed_lines))
    os.umask(0o077)
    for path, text in texts.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text, encoding="utf-8")
    for (path, table), table_rows in rows.items():
        with closing(sqlite3.connect(home / path)) as database, database:
            database.execute(f"CREATE TABLE {table} ({TABLES[table]})")
            if table == "messages":
                database.execute("CREATE INDEX idx_messages_session ON messages (session_id, timestamp)")
            for row in table_rows:
                marks = ", ".join("?" * len(row))
                database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))


# ---- One turn of the model


def usual_call(tool, topic):
    """Make up the arguments and the result of a tool call that works."""
    page = f"docs/{topic}-{new_id(3)}.md"
    url = f"https://example.org/{topic}/{new_id(3)}"
    return {
        "terminal": ({"command": f"inbox list --tag {topic}"}, {"output": f"Re: {topic}", "exit_code": 0}),
        "read_file": ({"path": page}, {"content": f"1|# About {topic}", "total_lines": 1}),
        "write_file": ({"path": page, "content": f"# About {topic}\n"}, {"bytes_written": 9 + len(topic)}),
        "patch": ({"path": page, "old_string": "About", "new_string": "All about"}, {"success": True}),
        "web_search": ({"query": f"{topic} news"}, {"success": True, "data": {"web": [{"url": url}]}}),
        "web_extract": ({"urls": [url]}, {"results": [{"url": url, "content": f"News about {topic}."}]}),
        "memory": ({"action": "add", "content": f"Asks about {topic}."}, {"success": True}),
        "skills_list": ({}, {"success": True, "skills": []}),
    }[tool]


class Turn:
    """Writes what Hermes 0.19 and the policy hook write for one turn: log lines, hook lines and messages."""

    def __init__(self, job, session, at, now, topic):
        self.job, self.session, self.at, self.topic = job, session, at, topic
        self.model = rng.choice(job.models)
        self.folder = folder_of(job.profile)
        self.context = rng.gauss(7000, 350)
        self.soul, self.tools_offered = SOUL, 24
        if at >= now - CHANGED_DAYS_AGO * DAY:
            self.context *= 1.7
            self.soul, self.tools_offered = LONGER_SOUL, 38
        self.api_calls = 0
        self.answer = job.answer.format(count=rng.randint(2, 9), topic=topic)
        self.is_review = False  # Hermes keeps no transcript of a background review

    def log(self, logger, message, level="INFO"):
        self.at += 0.004
        stamp = datetime.fromtimestamp(self.at).strftime("%Y-%m-%d %H:%M:%S,%f")[:-3]
        tag = "" if logger.startswith("cron") else f" [{self.session}]"
        lines[self.folder / "logs/agent.log"].append((self.at, f"{stamp} {level}{tag} {logger}: {message}"))

    def hook(self, file, **fields):
        path = self.folder / "tool-policy" / file
        add_json(path, self.at, profile=self.job.profile, session_id=self.session, **fields)

    def store(self, table, **row):
        if not self.is_review:
            rows[self.folder / "state.db", table].append(row)

    def message(self, role, content, **columns):
        self.store("messages", session_id=self.session, timestamp=self.at, role=role, content=content, **columns)

    def start(self, platform, prompt):
        facts = f"session={self.session} model={self.model} provider=custom platform={platform}"
        shown = prompt if len(prompt) <= 80 else f"{prompt[:80]}..."
        self.log("agent.turn_context", f"conversation turn: {facts} history=0 msg={shown!r}")
        session = {"source": platform, "model": self.model, "system_prompt": self.soul, "started_at": self.at}
        self.store("sessions", id=self.session, **session)
        self.message("user", prompt)

    def ask_model(self):
        sent, received = int(self.context), rng.randint(60, 420)
        size = {"tool_count": self.tools_offered, "approx_input_tokens": int(sent * 0.97)}
        self.hook("metrics.jsonl", event="pre_api_request", model=self.model, **size)
        latency = SECONDS_A_CALL[self.model] * (0.5 + sent / 18000) * rng.lognormvariate(0, 0.2)
        self.at += latency
        self.api_calls += 1
        self.context = sent + rng.uniform(300, 1100)
        usage = f"in={sent} out={received} total={sent + received} latency={latency:.1f}s"
        if self.model == HOSTED and self.api_calls > 1:
            usage += f" cache={sent * 4 // 5}/{sent} (80%)"
        self.log("agent.conversation_loop", f"API call #{self.api_calls}: model={self.model} provider=custom {usage}")

    def call(self, tool, arguments, result, denied_by=None, args_hash=None):
        """Ask the model, and run the tool call that it replies with."""
        self.ask_model()
        call_id = f"call_{new_id(8)}"
        request = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.message("assistant", "", tool_calls=json.dumps([request]), finish_reason="tool_calls")
        mode = POLICIES[self.job.profile].split()[1]
        blocked = bool(denied_by) and mode == "enforce"
        decision = {"decision": "deny" if denied_by else "allow", "blocked": blocked, "rule": denied_by or "defaults"}
        self.hook("decisions.jsonl", tool=tool, mode=mode, args_hash=args_hash or new_id(16), paths=[], **decision)
        took = 0 if blocked else rng.uniform(0.05, 3 if tool.startswith("web") else 0.4)
        self.at += took
        text = json.dumps(result)
        if "error" in result and not blocked:
            self.log("agent.tool_executor", f"Tool {tool} returned error ({took:.2f}s): {text}", "WARNING")
        else:
            self.log("agent.tool_executor", f"tool {tool} completed ({took:.2f}s, {len(text)} chars)")
        self.message("tool", text, tool_call_id=call_id, tool_name=tool)

    def usual_calls(self, count, tools):
        """Make calls that work. The tools take turns, so that each is used."""
        for number in range(count):
            tool = tools[number % len(tools)]
            arguments, result = usual_call(tool, self.topic)
            if tool == "write_file" and rng.random() < 0.03:
                self.call(tool, arguments | {"path": "/tmp/draft.md"}, result, "tools.write_file.paths.within")
            else:
                self.call(tool, arguments, result)

    def give_answer(self):
        self.ask_model()
        self.message("assistant", self.answer, finish_reason="stop")
        self.end("text_response(finish_reason=stop)")

    def end(self, reason):
        counts = f"api_calls={self.api_calls}/90 budget={self.api_calls}/90 tool_turns={self.api_calls - 1}"
        rest = f"last_msg_role=assistant response_len={len(self.answer)} session={self.session}"
        self.log("agent.conversation_loop", f"Turn ended: reason={reason} model={self.model} {counts} {rest}")

    def meet_outage(self):
        self.usual_calls(1, self.job.tools)
        facts = f"provider=custom model={self.model}"
        for attempt in (1, 2, 3):
            self.at += 2 * attempt
            failed = f"API call failed (attempt {attempt}/3) error_type=InternalServerError thread=MainThread:1"
            self.log("agent.conversation_loop", f"{failed} {facts} summary={OUTAGE}", "WARNING")
        self.log("agent.conversation_loop", f"API call failed after 3 retries. {OUTAGE} | {facts} msgs=4", "ERROR")

    def play(self, mishap):
        """Play the turn from its first request to its end."""
        if mishap == "outage":
            self.meet_outage()
            return
        if mishap == "markup":
            self.answer = MARKUP
            self.give_answer()
            return
        tools = self.job.tools
        if mishap == "denied":  # its only command, so the run does not get its work done
            denial = {"error": "[tool-policy] This command is not allowed here."}
            self.call("terminal", {"command": "git push"}, denial, "tools.terminal.deny_args.command")
            tools = ["read_file"]
        elif mishap == "no file":
            path = f"docs/api/{new_id(6)}.md"
            self.call("read_file", {"path": path}, {"content": "", "error": f"File not found: {path}"})
        elif mishap == "slow site":
            url = f"https://example.org/{new_id(6)}"
            self.call("web_extract", {"urls": [url]}, {"error": f"Timed out after 30s fetching {url}"})
        self.usual_calls(round(self.job.api_calls * rng.lognormvariate(0, 0.11)) - 1, tools)
        if mishap == "loop":
            arguments, _ = usual_call("patch", self.topic)
            for _ in range(4):
                error = {"error": "Could not find a match for old_string in the file"}
                self.call("patch", arguments, error, args_hash="5f" * 8)
            self.end("guardrail_halt")
            return
        if mishap == "cap":
            self.at += 43 * MINUTE
            self.end("interrupted_during_api_call")
            return
        if mishap == "blocked":
            self.answer = BLOCK_REASON
            self.call("kanban_block", {"reason": BLOCK_REASON}, {"ok": True})
        elif self.job.name == "kanban":
            self.call("kanban_complete", {"summary": self.answer}, {"ok": True})
        self.give_answer()


# ---- Three weeks of each job


def plan_runs(job, last, now):
    """Yield the start and the mishap of each of a job's runs, oldest first."""
    for ago in reversed(range(int((last - now + DAYS * DAY) / (job.every_h * HOUR)))):
        mishap = next((mishap for mishap, chance in job.chances.items() if rng.random() < chance), None)
        if ago < len(job.latest):
            mishap = job.latest[ago]
        yield last - ago * job.every_h * HOUR, mishap


def session_stamp(at):
    return datetime.fromtimestamp(at).strftime("%Y%m%d_%H%M%S")


def add_cron_job(profile, name, every_h, created, **fields):
    """Add an entry to the profile's jobs.json, and return it."""
    display = f"every {every_h * 60}m"
    entry = {"id": new_id(12), "name": name, "prompt": "", "script": None, "no_agent": False, "deliver": "local"}
    entry["schedule"] = {"kind": "interval", "minutes": every_h * 60, "display": display}
    entry.update(schedule_display=display, enabled=True, state="scheduled", created_at=iso(created), **fields)
    cron_jobs[profile].append(entry)
    return entry


def book_firing(profile, entry, started, ended, error):
    """Note a firing in executions.db, and as the job's latest in jobs.json."""
    times = {"claimed_at": iso(started), "started_at": iso(started), "finished_at": iso(ended)}
    row = {"id": new_id(32), "job_id": entry["id"], "source": "builtin", "error": error, **times}
    row.update(process_id="gateway", pid=4242)
    row["status"] = "failed" if error else "completed"
    rows[folder_of(profile) / "cron/executions.db", "executions"].append(row)
    entry.update(last_run_at=iso(ended), last_status="error" if error else "ok", last_error=error)
    entry["next_run_at"] = iso(started + entry["schedule"]["minutes"] * MINUTE)


def run_cron_job(job, last, now):
    entry = add_cron_job(job.profile, job.name, job.every_h, now - DAYS * DAY, prompt=job.prompt)
    for at, mishap in plan_runs(job, last, now):
        turn = Turn(job, f"cron_{entry['id']}_{session_stamp(at)}", at, now, rng.choice(TOPICS))
        turn.log("cron.scheduler", f"Running job '{job.name}' (ID: {entry['id']})")
        turn.start("cron", CRON_HINT + job.prompt)
        turn.play(mishap)
        error = None
        if mishap == "outage":
            error = f"RuntimeError: {OUTAGE}"
            turn.log("cron.scheduler", f"Job '{job.name}' failed: {error}", "ERROR")
        else:
            turn.log("cron.scheduler", f"Job '{job.name}' completed successfully")
        book_firing(job.profile, entry, at, turn.at + 0.1, error)


def run_backup_script(now):
    """Add a job without an agent, which leaves no line in the log. Its last firing finds the disk full."""
    entry = add_cron_job("default", "nightly-backup", 24, now - DAYS * DAY, script="backup.sh", no_agent=True)
    for ago in reversed(range(DAYS)):
        started = now - ago * DAY - 5 * HOUR
        ended = started + rng.uniform(30, 50)
        error = DISK_FULL if ago == 0 else None
        book_firing("default", entry, started, ended, error)
        result = f"**Status:** script failed\n\n{error}" if error else "\n---\n\nSaved 41 GB."
        head = f"# Cron Job: nightly-backup\n\n**Job ID:** {entry['id']}\n**Mode:** no_agent (script)\n"
        texts[f"cron/output/{entry['id']}/{datetime.fromtimestamp(ended):%Y-%m-%d_%H-%M-%S}.md"] = f"{head}{result}\n"


def run_chats(job, last, now):
    for number, (planned, _) in enumerate(plan_runs(job, last, now)):
        at = planned - rng.uniform(0, 0.8) * job.every_h * HOUR
        turn = Turn(job, f"{session_stamp(at)}_{new_id(6)}", at, now, rng.choice(TOPICS))
        turn.start(job.name, job.prompt)
        turn.play(None)
        if number % 8 == 0:
            turn.at, turn.api_calls, turn.is_review = turn.at + 2, 0, True
            turn.start(job.name, "Review the conversation above and update the skill library. Be ACTIVE...")
            turn.usual_calls(1, ["skills_list"])
            turn.give_answer()


def run_cards(job, last, now):
    for planned, mishap in plan_runs(job, last, now):
        created = planned - rng.uniform(0, 0.5) * job.every_h * HOUR
        topic = rng.choice(TOPICS)
        card = {"id": f"t_{new_id(8)}", "title": job.prompt.format(topic=topic), "assignee": job.profile}
        ended = run_worker(job, card["id"], topic, created + 20, now, mishap)
        if mishap == "cap":  # the dispatcher tries again
            ended = run_worker(job, card["id"], topic, ended + MINUTE, now, None)
        card.update(status="done", created_at=int(created), started_at=int(created + 20), completed_at=ended)
        if mishap == "blocked":
            card.update(status="blocked", completed_at=None)
        rows["kanban.db", "tasks"].append(card)


def run_worker(job, card_id, topic, started, now, mishap):
    """Play one attempt at a card and note it on the board. Return when it ended."""
    turn = Turn(job, f"{session_stamp(started)}_{new_id(6)}", started + 3, now, topic)
    turn.start("cli", f"work kanban task {card_id}")
    turn.play(mishap)
    row = {"task_id": card_id, "profile": job.profile, "started_at": int(started), "ended_at": int(turn.at) + 1}
    if mishap == "cap":
        row.update(status="timed_out", outcome="timed_out", error="elapsed 2701s > limit 2700s")
    elif mishap == "blocked":
        row.update(status="blocked", outcome="blocked", summary=turn.answer)
    else:
        row.update(status="done", outcome="completed", summary=turn.answer)
    rows["kanban.db", "task_runs"].append(row)
    return row["ended_at"]


def run_suite(now):
    for ago in reversed(range(14)):
        broken = {"task_id": "cron-no-duplicates", "trial": 1, "status": "FAIL", "graders": ["check"], "trace": None}
        failures = [broken | {"detail": "cron_count is 10"}] if ago < CHANGED_DAYS_AGO else []
        counts = {"PASS": 8 - len(failures), "FAIL": len(failures)}
        result = {"counts": counts, "pass_rate": counts["PASS"] / 8, "gate_passed": not failures, "failures": failures}
        group = {"passes": counts["PASS"], "graded": 8, "pass_rate": result["pass_rate"], "passed": not failures}
        result.update(groups={"regression": group | {"threshold": 0.95, "counts": counts}}, scheduled=True)
        at = now - ago * DAY - 3 * HOUR
        add_json("eval/suites.jsonl", at, name="regression", holdout=False, model=LOCAL, report=None, **result)


def main(home):
    if (home / STAMP).exists():
        shutil.rmtree(home)
    elif home.exists() and (not home.is_dir() or any(home.iterdir())):
        print(f"{home} is not an empty directory, and was not made by this script", file=sys.stderr)
        sys.exit(2)
    now = time.time()
    for job in JOBS:
        last = now - rng.uniform(50, 70) * MINUTE
        if job.name == "telegram":
            run_chats(job, last, now)
        elif job.name == "kanban":
            run_cards(job, last, now)
        elif job.name == "link-check":  # it has stopped firing
            run_cron_job(job, last - DAY, now)
        else:
            run_cron_job(job, last, now)
    run_backup_script(now)
    run_suite(now)
    add_json("eval/marks.jsonl", now - CHANGED_DAYS_AGO * DAY, text=CHANGE, profile=None)
    write_home(home, now)
    print(f"Wrote {DAYS} days of made-up history to {home}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
