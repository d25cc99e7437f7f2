"""What holds for every command of both programs."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from hermes_eval.cli import main as hermes_eval
from hermes_tool_policy.cli import main as tool_policy
from hermes_tool_policy.common.commands import echo_json, echo_table
from hermes_tool_policy.common.results import INLINE
from tests.answers.stores import record, write
from tests.support.programs import ROOT


def walk(group, words=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from walk(command, (*words, name))
        else:
            yield (*words, name), command


COMMANDS = [
    pytest.param(program, words, command, id=" ".join([name, *words]))
    for name, program in (("hermes-eval", hermes_eval), ("hermes-tool-policy", tool_policy))
    for words, command in walk(program)
]
NEED_NO_HOME = {("run",), ("transcript",)}


def invoke(program, *args):
    return CliRunner().invoke(program, list(map(str, args)), catch_exceptions=False)


def required(command):
    """Something for each argument and option that a command cannot do without."""
    words = []
    for param in command.params:
        if param.required:
            words += [param.opts[0], "x"] if isinstance(param, click.Option) else ["x"]
    return words


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The folder of a user who has no Hermes home."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.delenv("HERMES_HOME")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("program", "words", "command"), COMMANDS)
def test_a_home_that_does_not_exist_is_named_and_not_created(user, monkeypatch, program, words, command):
    def assert_refused(path, *options):
        done = invoke(program, *words, *required(command), *options)
        assert (done.exit_code, done.stdout) == (2, "")
        assert f"no Hermes home at {path}" in done.stderr
        assert list(user.rglob("*")) == [user / "real"]

    (user / "real").mkdir()
    for typo in (user / "typo", user / "real" / "profiles" / "typo"):
        assert_refused(typo, "--home", typo)
    if words not in NEED_NO_HOME and words != ("uninstall",):
        assert_refused(user / ".hermes")
    monkeypatch.setenv("HERMES_HOME", str(user / "typo"))
    assert_refused(user / "typo")


def test_a_store_and_a_suite_need_no_home(user):
    store = write(user / "runs.jsonl", [record()])
    for words in (["runs"], ["show", "last"], ["report"], ["failures"], ["check"], ["panel", "--out", "-"]):
        assert invoke(hermes_eval, *words, "--store", store).exit_code == 0
    suite = ["run", "--eval", "starter", "--evals-dir", ROOT / "examples" / "evals", "--dry-run"]
    assert invoke(hermes_eval, *suite).exit_code == 0
    assert list(user.iterdir()) == [store]
    assert invoke(hermes_eval, "runs", "--store", store, "--home", user / "typo").exit_code == 2
