"""A profile with a manifest, and the ways to send it an event without Hermes."""

import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from hermes_tool_policy import cli, plugin
from hermes_tool_policy.logs import read_decisions
from tests.support.programs import run


def event(tool, args, **extra):
    """A shell hook's stdin for a tool call."""
    payload = {"hook_event_name": "pre_tool_call", "tool_name": tool, "tool_input": args}
    return json.dumps({**payload, "session_id": extra.pop("session_id", "s1"), "cwd": "/", "extra": extra})


class Profile:
    def __init__(self, user):
        self.user, self.home = user, user / ".hermes"
        self.folder = self.home / "tool-policy"
        self.manifest, self.log = self.folder / "policy.yaml", self.folder / "decisions.jsonl"
        self.folder.mkdir(parents=True)
        self.hooks = {}
        plugin.register(SimpleNamespace(register_hook=self.hooks.__setitem__))

    def write(self, text, mode="enforce"):
        self.manifest.write_text(f"mode: {mode}\n{text}\n")

    def call(self, tool, args=None, **ids):
        """Through the plugin: the deny message, or None."""
        directive = self.hooks["pre_tool_call"](tool_name=tool, args=args or {}, **{"session_id": "s1", **ids})
        return directive and directive["message"]

    def rule(self, tool, **args):
        """The rule that blocks a call, or None."""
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


@pytest.fixture
def profile(tmp_path, monkeypatch, no_real_home):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / ".hermes"))
    monkeypatch.delenv("TERMINAL_ENV", raising=False)
    return Profile(tmp_path)
