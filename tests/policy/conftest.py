"""A profile with a manifest, and the ways to send it an event without Hermes."""

import json
import uuid
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from hermes_tool_policy import cli, plugin
from hermes_tool_policy.logs import read_decisions
from tests.support.programs import run


def event(tool, args, **extra):
    """Return a shell hook's stdin for a tool call."""
    payload = {"hook_event_name": "pre_tool_call", "tool_name": tool, "tool_input": args}
    return json.dumps({**payload, "session_id": extra.pop("session_id", "s1"), "cwd": "/", "extra": extra})


class Profile:
    def __init__(self, user):
        self.user, self.home = user, user / ".hermes"
        self.folder = self.home / "tool-policy"
        self.manifest, self.log = self.folder / "policy.yaml", self.folder / "decisions.jsonl"
        self.folder.mkdir(parents=True)
        self.hooks = {}
        plugin.register(
            SimpleNamespace(register_hook=self.hooks.__setitem__, register_middleware=self.hooks.__setitem__)
        )

    def write(self, text, mode="enforce"):
        self.manifest.write_text(f"mode: {mode}\n{text}\n")

    def call(self, tool, args=None, **ids):
        """Through the plugin: the deny message, or None."""
        directive = self.hooks["pre_tool_call"](tool_name=tool, args=args or {}, **{"session_id": "s1", **ids})
        return directive and directive["message"]

    def rule(self, tool, **args):
        """Return the rule that blocks a call, or None."""
        return self.call(tool, args) and self.decisions()[-1]["rule"]

    def shell(self, stdin, **options):
        """Through the shell hook: the deny message, or None."""
        done = run("hermes-tool-policy-hook", input=stdin, **options)
        assert not done.stderr
        return json.loads(done.stdout)["message"] if done.stdout else None

    def decisions(self):
        return list(read_decisions(self.home))

    def command(self, *args, code=0):
        done = CliRunner().invoke(cli.main, list(map(str, args)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    def json(self, *args, code=0):
        return json.loads(self.command(*args, "--json", code=code).stdout)


class Turn:
    """One turn of an agent, whose events reach an adapter in the order and with the ids that Hermes 0.19 gives."""

    def __init__(self, profile, adapter="plugin", session="s1", task=None, api_mode="chat_completions", model="m"):
        self.profile, self.adapter, self.api_mode, self.model = profile, adapter, api_mode, model
        task = task or f"task-of-{session}"
        self.ids = {"session_id": session, "task_id": task, "turn_id": f"{session}:{task}:{uuid.uuid4().hex[:8]}"}
        self.requests = 0

    def send(self, name, tool=None, args=None, **fields):
        """Fire an event. Returns the deny message, or None."""
        fields = self.ids | fields
        if self.adapter == "plugin":
            directive = self.profile.hooks[name](tool_name=tool, args=args, **fields)
            return directive and directive["message"]
        return self.profile.shell(event(tool, args, **fields).replace("pre_tool_call", name))

    def call(self, tool, **args):
        return self.send("pre_tool_call", tool, args)

    def request(self, tokens=100, usage=None):
        """Ask the model. Returns None if the request went out, else the message that the plugin made."""
        self.requests += 1
        fields = {"api_mode": self.api_mode, "model": self.model, "api_call_count": self.requests}
        self.send("pre_api_request", approx_input_tokens=70, **fields)
        reply = None
        if self.adapter == "plugin":
            middleware = self.profile.hooks["llm_execution"]
            reply = middleware(request={"model": "m"}, next_call=lambda request: None, **self.ids, **fields)
        usage = usage or {"total_tokens": tokens}
        self.send("post_api_request", usage=usage if tokens and not reply else None, **fields)
        return reply and reply.choices[0].message

    def delegate(self):
        """Start a subagent, and return its turn."""
        assert not self.call("delegate_task", goal="help")
        name = uuid.uuid4().hex[:8]
        child = Turn(self.profile, self.adapter, f"child-{name}", f"sa-0-{name}", model=self.model)
        if self.adapter == "plugin":
            self.profile.hooks["subagent_start"](parent_turn_id=self.ids["turn_id"], child_subagent_id=f"sa-0-{name}")
        return child


@pytest.fixture(params=["plugin", "shell"])
def adapter(request):
    return request.param


@pytest.fixture
def profile(tmp_path, monkeypatch, no_real_home):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / ".hermes"))
    monkeypatch.delenv("TERMINAL_ENV", raising=False)
    return Profile(tmp_path)
