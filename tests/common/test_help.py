"""The help of both programs is in groups, and whole."""

import re

import click
import pytest
from click.testing import CliRunner

from hermes_eval.cli import main as hermes_eval
from hermes_tool_policy.cli import main as tool_policy


def sections(program, *words):
    """Return the help's text under each heading."""
    printed = CliRunner().invoke(program, [*words, "--help"], terminal_width=78).stdout
    _, *parts = re.split(r"(?m)^([A-Z][\w ]+):\n", printed)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize(("program", "words"), [(hermes_eval, []), (hermes_eval, ["export"]), (tool_policy, [])])
def test_every_command_is_listed_with_its_whole_first_sentence(program, words):
    listed = " ".join(" ".join(sections(program, *words).values()).split())
    group = program.get_command(None, words[0]) if words else program
    for name in group.list_commands(click.Context(group)):
        paragraph = " ".join(group.get_command(None, name).help.split("\n\n")[0].split())
        assert f"{name} {paragraph.partition('. ')[0]}" in listed


def test_five_everyday_commands_come_first():
    for program, first in ((hermes_eval, ["setup", "status"]), (tool_policy, ["status", "explain"])):
        found = sections(program)
        names = re.findall(r"(?m)^  (\S+)", found["Every day"])
        assert list(found)[:2] == ["Options", "Every day"] and len(names) == 5 and names[:2] == first


def test_the_options_of_run_are_grouped_and_each_is_listed_once():
    found = sections(hermes_eval, "run")
    assert "--baseline" in found["The gate"] and "--soul" in found["A change to try"]
    flags = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", "".join(found.values()))
    assert sorted(flags) == sorted(["--help", *(p.opts[-1] for p in hermes_eval.get_command(None, "run").params)])
