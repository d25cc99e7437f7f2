"""The recorded logs, and a writer of made-up ones in Hermes' own line shapes."""

import json
from datetime import datetime, timedelta

from .programs import ROOT

CASES = {f"{path.parent.name}/{path.stem}": path for path in sorted((ROOT / "tests" / "logs").glob("*/*.log"))}
RECORDED = [name for name in CASES if not name.startswith("modelled") and "one-shot" not in name]


def expected(name):
    """Return the true figures of a case's runs."""
    return json.loads(CASES[name].with_suffix(".json").read_text())["runs"]


class Log:
    """Each method adds a line, `after` seconds later than the one before, and returns the log."""

    def __init__(self, start="2026-03-02 08:00:00"):
        self.now = datetime.fromisoformat(start)
        self.lines = []
        self.calls = {}

    @property
    def text(self):
        return "".join(f"{line}\n" for line in self.lines)

    def take(self):
        """Return the text since the last call."""
        text, self.lines = self.text, []
        return text

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self

    def line(self, message, session=None, level="INFO", logger="agent.conversation_loop", after=0.01):
        stamp = self.wait(after).now.isoformat(" ", "milliseconds").replace(".", ",")
        self.lines.append(f"{stamp} {level} {f'[{session}] ' if session else ''}{logger}: {message}")
        return self

    def start(self, session, prompt="Tidy the notes", platform="cli", history=0, logger="agent.turn_context", after=1):
        self.calls[session] = 0
        fields = f"session={session} model=m1 provider=custom platform={platform} history={history} msg={prompt!r}"
        return self.line(f"conversation turn: {fields}", session, logger=logger, after=after)

    def reply(self, session, tokens=5000, latency=1.0, number=None, after=None):
        self.calls[session] = self.calls.get(session, 0) + 1
        usage = f"in={tokens} out=50 total={tokens + 50} latency={latency:.1f}s"
        message = f"API call #{number or self.calls[session]}: model=m1 provider=custom {usage}"
        return self.line(message, session, after=latency if after is None else after)

    def tool(self, session, name="terminal", took=0.5, size=47, after=None):
        message = f"tool {name} completed ({took:.2f}s, {size} chars)"
        return self.line(message, session, logger="agent.tool_executor", after=took if after is None else after)

    def tool_error(self, session, preview='{"error": "no luck"}', name="terminal", took=0.5, after=None):
        message = f"Tool {name} returned error ({took:.2f}s): {preview}"
        return self.line(message, session, "WARNING", "agent.tool_executor", took if after is None else after)

    def end(self, session, reason="text_response(finish_reason=stop)", calls=None, limit=90, after=0.01):
        count = f"{self.calls.get(session, 0) if calls is None else calls}/{limit}"
        rest = f"api_calls={count} budget={count} tool_turns=1 last_msg_role=assistant response_len=9 session={session}"
        return self.line(f"Turn ended: reason={reason} model=m1 {rest}", session, after=after)

    def goodbye(self, session):
        return self.line(f"CLI cleanup calling memory shutdown for session {session} with 4 message(s)", logger="cli")

    def cron(self, message, level="INFO", after=0.01):
        return self.line(message, None, level, "cron.scheduler", after)

    def run(self, session, tokens=5000, **start):
        """Write a whole good run."""
        return self.start(session, **start).reply(session, tokens).tool(session).reply(session, tokens).end(session)
