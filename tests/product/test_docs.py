"""The docs are short, current and linked, and their examples are valid."""

import json
import re
import shlex

import click
import pytest

from hermes_eval import cli
from hermes_eval.config import read_config
from hermes_tool_policy import cli as policy_cli
from scripts import make_docs
from tests.support.programs import ROOT

README = ROOT / "README.md"
FRONT = [README, *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = sorted((ROOT / "docs" / "reference").glob("*.md"))
PAGES = [*FRONT, *REFERENCE, ROOT / "examples" / "README.md", ROOT / "CHANGELOG.md"]
TEXT = "\n".join(page.read_text() for page in PAGES)
COMMANDS = dict(make_docs.commands_of(cli.main, "hermes-eval"))
COMMANDS.update(make_docs.commands_of(policy_cli.main, "hermes-tool-policy"))


def test_the_readme_and_the_pages_by_task_stay_short():
    assert sum(len(page.read_text().split()) for page in FRONT) < 5000


def test_no_generated_part_is_stale():
    stale = [page.name for page in REFERENCE if make_docs.refreshed(page.read_text()) != page.read_text()]
    assert stale == [], "run `make docs`"
    assert sorted(re.findall(r"<!-- generated: (.+?) -->", TEXT)) == sorted(make_docs.PARTS)


def test_no_table_cell_is_a_paragraph():
    rows = re.findall(r"(?m)^\|.*", re.sub(r"\]\([^)]*\)", "]", TEXT))  # a link's target is not shown
    cells = [cell.strip() for row in rows for cell in re.split(r"(?<!\\)\|", row)]
    assert [cell for cell in cells if len(cell) > 200] == []


def test_the_help_of_each_command_has_an_example():
    assert [name for name, command in COMMANDS.items() if name not in command.help] == []


def test_each_command_in_an_example_exists_with_its_flags():
    blocks = "\n".join(re.findall(r"(?ms)^```sh\n(.*?)^```", TEXT))
    lines = re.findall(r"(?m)^hermes-(?:eval|tool-policy) .*", blocks)
    assert len(lines) > 40
    for line in lines:
        words = shlex.split(line, comments=True)
        command = COMMANDS.get(" ".join(words[:2])) or COMMANDS[" ".join(words[:3])]
        flags = {flag for option in command.params if isinstance(option, click.Option) for flag in option.opts}
        assert {word for word in words if word.startswith("-")} <= flags, line


def test_each_example_of_config_yaml_is_accepted(tmp_path):
    examples = re.findall(r"(?ms)^```yaml\n((?:agent_types|notify|levels|currency):.*?)^```", TEXT)
    assert len(examples) > 5
    for example in examples:
        (tmp_path / "config.yaml").write_text(example)
        read_config(tmp_path / "config.yaml")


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


def test_the_readme_and_the_index_list_every_page():
    index = ROOT / "docs" / "reference" / "README.md"
    assert [page.name for page in FRONT[1:] if f"(docs/{page.name})" not in README.read_text()] == []
    assert [page.name for page in REFERENCE if page != index and f"({page.name})" not in index.read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
