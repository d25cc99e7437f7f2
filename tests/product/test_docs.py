"""The docs cover every command, flag and key, and their links lead somewhere."""

import json
import re

import click
import pytest

from hermes_eval import cli, score_run
from hermes_tool_policy import cli as policy_cli
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)


def commands(group, path):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield pytest.param(f"{path} {name}", command, id=f"{path} {name}")


@pytest.mark.parametrize(
    ("name", "command"), [*commands(cli.main, "hermes-eval"), *commands(policy_cli.main, "hermes-tool-policy")]
)
def test_a_command_and_its_flags_are_documented(name, command):
    assert name in TEXT or f"`{name.partition(' ')[2]}" in TEXT
    assert name in command.help, "the help has no example"
    flags = [option.opts for option in command.params if isinstance(option, click.Option)]
    assert [spellings for spellings in flags if not any(re.search(rf"{flag}\b(?!-)", TEXT) for flag in spellings)] == []


def test_the_flags_of_score_run_are_documented():
    flags = set(re.findall(r"--[a-z]+", score_run._parser().format_help())) - {"--help"}
    assert {flag for flag in flags if flag not in (ROOT / "docs/reference/scoring.md").read_text()} == set()


def keys(schema):
    if isinstance(schema, dict):
        for word, value in schema.items():
            yield from value if word == "properties" else ()
            yield from keys(list(value.values()) if word == "properties" else value)
    elif isinstance(schema, list):
        for item in schema:
            yield from keys(item)


@pytest.mark.parametrize("name", ["run", "config", "policy", "decision", "metric", "eval", "suite"])
def test_every_key_of_a_format_is_documented(name):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text())
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", TEXT))
    assert {key for key in keys(schema) if not re.search(rf"\b{key}\b", code)} == set()


def test_every_schema_is_linked_and_checked_against_real_output():
    tests = "\n".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    for path in (ROOT / "docs" / "schemas").iterdir():
        assert f"schemas/{path.name}" in TEXT
        assert re.search(rf'validate\([^,]*"{path.name.split(".")[0]}"', tests), path.name


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[2:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
