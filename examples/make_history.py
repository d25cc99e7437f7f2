"""Write a Hermes home with three weeks of made-up history that ends now: `python examples/make_history.py DIR`."""

import json
import os
import random
import shutil
import sys
import time
from datetime import datetime
from pathlib import Path

MINUTE, HOUR, DAY = 60, 3600, 86400
DAYS, CHANGED_DAYS_AGO = 21, 6
CHANGE = "Longer SOUL and 14 more tools"
LOCAL, HOSTED = "qwen3-30b", "claude-sonnet-4"
SECONDS_A_CALL = {LOCAL: 9, HOSTED: 4}
STAMP = ".made-up"  # marks a directory that this script may replace

# Profile, cron job or platform, hours between runs, models, API calls a run, tools, and the chance of each mishap.
JOBS = (
    ("default", "inbox-triage", 2, [LOCAL], 4, ["terminal", "read_file"], {"outage": 0.01, "denied": 0.03}),
    ("default", "daily-digest", 24, [HOSTED], 7, ["web_search", "web_extract"], {"slow site": 0.15}),
    ("default", "link-check", 6, [LOCAL], 5, ["web_extract", "read_file"], {"slow site": 0.08}),
    ("default", "telegram", 5, [LOCAL, HOSTED], 3, ["web_search", "memory"], {}),
    ("docs", "docs-sync", 8, [HOSTED], 6, ["read_file", "patch"], {"loop": 0.03}),
    ("docs", "kanban", 4, [LOCAL, HOSTED], 9, ["read_file", "write_file"], {"no file": 0.1, "cap": 0.03}),
)
LAST_MISHAPS = {"inbox-triage": ["outage", "outage"], "kanban": [None, "no file"]}  # so that today has news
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

rng = random.Random(1)
files = {}  # path -> [(time, line)]


def name(digits):
    return f"{rng.getrandbits(4 * digits):0{digits}x}"


def add_json(path, at, **fields):
    ts = datetime.fromtimestamp(at).astimezone().isoformat(timespec="milliseconds")
    files.setdefault(path, []).append((at, json.dumps({"schema": 1, "ts": ts, **fields})))


class Turn:
    """Writes the lines that Hermes 0.19 and the policy hook write for one turn."""

    def __init__(self, profile, session, model, at, changed):
        self.profile, self.session, self.model, self.at = profile, session, model, at
        self.folder = Path("" if profile == "default" else f"profiles/{profile}")
        self.context = rng.gauss(7000, 350) * (1.7 if changed else 1)
        self.offered, self.calls = 38 if changed else 24, 0

    def log(self, logger, message, level="INFO"):
        self.at += 0.004
        stamp = datetime.fromtimestamp(self.at).strftime("%Y-%m-%d %H:%M:%S,%f")[:-3]
        tag = "" if logger.startswith("cron") else f" [{self.session}]"
        line = f"{stamp} {level}{tag} {logger}: {message}"
        files.setdefault(self.folder / "logs/agent.log", []).append((self.at, line))

    def hook(self, file, **fields):
        add_json(self.folder / "tool-policy" / file, self.at, profile=self.profile, session_id=self.session, **fields)

    def start(self, platform, prompt):
        facts = f"session={self.session} model={self.model} provider=custom platform={platform}"
        self.log("agent.turn_context", f"conversation turn: {facts} history=0 msg={prompt!r}")

    def reply(self):
        sent, received = int(self.context), rng.randint(60, 420)
        size = {"tool_count": self.offered, "approx_input_tokens": int(sent * 0.97)}
        self.hook("metrics.jsonl", event="pre_api_request", model=self.model, **size)
        latency = SECONDS_A_CALL[self.model] * (0.5 + sent / 18000) * rng.lognormvariate(0, 0.2)
        self.at, self.calls, self.context = self.at + latency, self.calls + 1, sent + rng.uniform(300, 1100)
        cache = f" cache={sent * 4 // 5}/{sent} (80%)" if self.model == HOSTED and self.calls > 1 else ""
        usage = f"in={sent} out={received} total={sent + received} latency={latency:.1f}s{cache}"
        self.log("agent.conversation_loop", f"API call #{self.calls}: model={self.model} provider=custom {usage}")

    def tool(self, tool, result=None, args=None, denied_by=None):
        mode = POLICIES[self.profile].split()[1]
        blocked = bool(denied_by) and mode == "enforce"
        decision = {"decision": "deny" if denied_by else "allow", "blocked": blocked, "rule": denied_by or "defaults"}
        self.hook("decisions.jsonl", tool=tool, mode=mode, args_hash=args or name(16), paths=[], **decision)
        took = 0 if blocked else rng.uniform(0.05, 3 if tool.startswith("web") else 0.4)
        self.at += took
        if result:
            self.log(
                "agent.tool_executor", f"Tool {tool} returned error ({took:.2f}s): {json.dumps(result)}", "WARNING"
            )
        else:
            self.log("agent.tool_executor", f"tool {tool} completed ({took:.2f}s, {rng.randint(120, 9000)} chars)")

    def end(self, reason="text_response(finish_reason=stop)"):
        counts = f"api_calls={self.calls}/90 budget={self.calls}/90 tool_turns={self.calls - 1}"
        rest = f"last_msg_role=assistant response_len=240 session={self.session}"
        self.log("agent.conversation_loop", f"Turn ended: reason={reason} model={self.model} {counts} {rest}")

    def work(self, calls, tools, mishap, has_card=False):
        """Play the turn, and return the error that ended it, if any."""
        for _ in range(1 if mishap == "outage" else calls - 1):
            self.reply()
            tool = rng.choice(tools)
            outside = tool == "write_file" and rng.random() < 0.03
            self.tool(tool, denied_by="tools.write_file.paths.within" if outside else None)
        if mishap == "outage":
            error, facts = "HTTP 503: Loading model", f"provider=custom model={self.model}"
            for attempt in (1, 2, 3):
                self.at += 2 * attempt
                failed = f"API call failed (attempt {attempt}/3) error_type=InternalServerError thread=MainThread:1"
                self.log("agent.conversation_loop", f"{failed} {facts} summary={error}", "WARNING")
            self.log("agent.conversation_loop", f"API call failed after 3 retries. {error} | {facts} msgs=4", "ERROR")
            return error
        if mishap == "no file":
            self.tool("read_file", {"content": "", "error": f"File not found: docs/api/{name(6)}.md"})
        elif mishap == "slow site":
            self.tool("web_extract", {"error": f"Timed out after 30s fetching https://example.org/{name(6)}"})
        elif mishap == "denied":
            self.tool("terminal", denied_by="tools.terminal.deny_args.command")
        for _ in range(4 if mishap == "loop" else 0):
            self.reply()
            self.tool("patch", {"error": "Could not find a match for old_string in the file"}, args="5f" * 8)
        if mishap == "cap":
            self.at += 43 * MINUTE
        elif mishap != "loop":
            if has_card:
                self.log("agent.tool_executor", "tool kanban_complete completed (0.00s, 50 chars)")
            self.reply()
        self.end(*{"loop": ["guardrail_halt"], "cap": ["interrupted_during_api_call"]}.get(mishap, []))
        return None


def run_job(now, profile, job, every, models, calls, tools, mishaps):
    job_id, is_cron = name(12), job not in ("kanban", "telegram")
    last = now - rng.uniform(50, 70) * MINUTE - (DAY if job == "link-check" else 0)  # someone paused that one
    for ago in reversed(range(int((last - now + DAYS * DAY) / (every * HOUR)))):
        at = last - (ago + (0 if is_cron else rng.uniform(0, 0.8))) * every * HOUR
        stamp = datetime.fromtimestamp(at).strftime("%Y%m%d_%H%M%S")
        session = f"cron_{job_id}_{stamp}" if is_cron else f"{stamp}_{name(6)}"
        turn = Turn(profile, session, rng.choice(models), at, changed=at >= now - CHANGED_DAYS_AGO * DAY)
        mishap = next((mishap for mishap, chance in mishaps.items() if rng.random() < chance), None)
        mishap = dict(enumerate(LAST_MISHAPS.get(job, []))).get(ago, mishap)
        if is_cron:
            turn.log("cron.scheduler", f"Running job '{job}' (ID: {job_id})")
            turn.start("cron", "[IMPORTANT: You are running as a scheduled cron job. DELIVERY: Your final respon...")
        else:
            turn.start(*(("cli", f"work kanban task t_{name(8)}") if job == "kanban" else (job, "What is new?")))
        error = turn.work(round(calls * rng.lognormvariate(0, 0.11)), tools, mishap, has_card=job == "kanban")
        if is_cron:
            ending = f"failed: RuntimeError: {error}" if error else "completed successfully"
            turn.log("cron.scheduler", f"Job '{job}' {ending}", "ERROR" if error else "INFO")
        elif job == "telegram" and ago % 8 == 0:
            turn.at, turn.calls = turn.at + 2, 0
            turn.start(job, "Review the conversation above and update the skill library. Be ACTIVE...")
            turn.work(2, ["skills_list"], None)


def run_suite(now):
    for ago in reversed(range(14)):
        broken = {"task_id": "cron-no-duplicates", "trial": 1, "status": "FAIL", "graders": ["check"], "trace": None}
        failures = [broken | {"detail": "cron_count is 10"}] if ago < CHANGED_DAYS_AGO else []
        counts = {"PASS": 8 - len(failures), "FAIL": len(failures)}
        result = {"counts": counts, "pass_rate": counts["PASS"] / 8, "gate_passed": not failures, "failures": failures}
        group = {"passes": counts["PASS"], "graded": 8, "pass_rate": result["pass_rate"], "passed": not failures}
        result["groups"] = {"regression": group | {"threshold": 0.95, "counts": counts}}
        at = now - ago * DAY - 3 * HOUR
        add_json(Path("eval/suites.jsonl"), at, name="regression", holdout=False, model=LOCAL, report=None, **result)


def main(home):
    if (home / STAMP).exists():
        shutil.rmtree(home)
    elif home.exists() and (not home.is_dir() or any(home.iterdir())):
        print(f"{home} is not an empty directory, and was not made by this script", file=sys.stderr)
        sys.exit(2)
    now = time.time()
    for job in JOBS:
        run_job(now, *job)
    run_suite(now)
    add_json(Path("eval/marks.jsonl"), now - CHANGED_DAYS_AGO * DAY, text=CHANGE, profile=None)
    texts = {path: "".join(f"{line}\n" for _, line in sorted(lines)) for path, lines in files.items()}
    policies = {
        "tool-policy/policy.yaml": POLICIES["default"],
        "profiles/docs/tool-policy/policy.yaml": POLICIES["docs"],
    }
    os.umask(0o077)
    for path, text in {STAMP: "", "eval/config.yaml": CONFIG, **policies, **texts}.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text, encoding="utf-8")
    print(f"Wrote {DAYS} days of made-up history to {home}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
