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
NEED_NO_HOME = {("run",), ("transcript",), ("review",)}  # these take a suite or a report by its path


def invoke(program, *args):
    return CliRunner().invoke(program, list(map(str, args)), catch_exceptions=False)


def required(command):
    """Return a value for each argument and option that a command cannot do without."""
    words = []
    for param in command.params:
        if param.required:
            value = param.type.choices[0] if isinstance(param.type, click.Choice) else "x"
            words += [param.opts[0], value] if isinstance(param, click.Option) else [value]
    return words


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Return the folder of a user who has no Hermes home."""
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


@pytest.mark.parametrize(("program", "words", "command"), COMMANDS)
def test_no_option_drops_one_of_two_values(user, program, words, command):
    options = [param for param in command.params if isinstance(param, click.Option)]
    single = [option for option in options if not (option.multiple or option.is_flag)]
    assert single
    for option in single:
        first, second = ["a"] * option.nargs, ["b"] * option.nargs
        done = invoke(program, *words, *required(command), option.opts[0], *first, option.opts[-1], *second)
        assert done.exit_code == 2
        assert f"{option.opts[-1]} takes one value" in done.stderr


def test_several_profiles_are_all_listed_and_one_value_may_be_repeated(user):
    store = write(user / "runs.jsonl", [record(profile=name) for name in "abc"])
    done = invoke(hermes_eval, "runs", "--store", store, "-p", "a", "-p", "b", "--json", "--json", "-n", 5, "-n5")
    assert sorted(run["profile"] for run in json.loads(done.stdout)) == ["a", "b"]


def test_a_table_fits_80_columns_and_keeps_ids_and_markup_as_they_are(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    words = ["20260314_093000_0123456789abcdef", "[bold]x[/bold]", ":smile:", "[/]"]
    for copies in (1, 4):  # side by side, and too wide for that
        row = [words[0]] * copies + [" ".join(words[1:] * 9), None]
        echo_table(["[red]Id"] * copies + ["Text", "Count"], [row], ["Count"], ["\x1b[31m [i]note"])
        printed = capsys.readouterr().out
        assert max(map(len, printed.splitlines())) <= 80
        assert [printed.split().count(word) for word in [*words, "[red]Id", "-"]] == [copies, 9, 9, 9, copies, 1]
        assert "\\x1b[31m [i]note" in printed


@dataclass
class Place:
    path: Path


@dataclass
class Result:
    name: str
    place: Place = field(metadata=INLINE)
    others: list[Place]


@pytest.mark.parametrize("length", [0, 1, 3])
def test_results_become_the_same_json_streamed_or_whole(capsys, length):
    results = [Result("a\nb", Place(Path("x")), [Place(Path("y"))])] * length
    echo_json(results)
    whole = capsys.readouterr().out
    echo_json(iter(results))
    assert capsys.readouterr().out == whole
    assert json.loads(whole) == [{"name": "a\nb", "path": "x", "others": [{"path": "y"}]}] * length
