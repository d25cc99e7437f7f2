"""Text output fits 80 columns, and loses nothing for it."""

import re
import shutil

import pytest
from rich.cells import cell_len

from tests.support.programs import ROOT

from .stores import DAY, REGRESSED, TOOL_ERRORS, Operator, ended, record, stamp, write

COMMANDS = [
    "report",
    "report --all",
    "cost",
    "report --since 90d --include-reviews",
    "failures",
    "compare --at 5d",
    "compare --models qwen3-30b claude-sonnet-4",
    "mark",
    "check --since 90d",
    "runs -n 0",
    "show last",
]
LONG_NAME = "cron:Summarise yesterday's support tickets and post the digest to the team channel"


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    operator = Operator(shutil.copytree(ROOT / "examples" / "recorded", tmp_path_factory.mktemp("recorded") / "home"))
    operator.run("collect")
    return operator


@pytest.fixture(scope="module")
def long_names(tmp_path_factory):
    """Forty days of jobs with long names and large figures, which move apart five days ago."""
    operator = Operator(tmp_path_factory.mktemp("long") / "home")
    flags = [{}] * 4 + [TOOL_ERRORS, REGRESSED, ended("error", "The provider said no. " * 9)]
    runs = []
    for name, factor in ((LONG_NAME, 3), ("cron:nightly-dependency-audit", 0.3), ("cron:毎朝のニュース要約", 1)):
        for step in range(320):
            tokens = round((1_200_000 + step) * (factor if step < 40 else 1))
            model = "qwen3-30b" if step % 2 else "claude-sonnet-4"
            job = {"agent_type": name, "profile": "operations", "models": [model]}
            runs.append(record(step * DAY / 8 + 60, input_tokens=tokens, **job, **flags[step % 7]))
    operator.store(runs)
    operator.configure("prices: {qwen3-30b: {input: 3, output: 15}}")
    operator.run("mark", "A longer SOUL, and then some more words about it. " * 3, "--at", "5d")
    suite = {"name": "nightly-regression", "model": "openrouter/qwen3-30b-a3b-instruct", "pass_rate": 0.875}
    write(operator.home / "eval" / "suites.jsonl", [suite | {"ts": stamp(1.7e9 + day * DAY)} for day in range(30)])
    return operator


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("home", ["demo", "recorded", "long_names"])
def test_no_line_is_wider_than_80_columns(request, home, command):
    if home == "recorded":
        command = command.replace("claude-sonnet-4", "llama-8b")
    done = request.getfixturevalue(home).run(*command.split(), code=None)
    assert done.exit_code in (0, 1)
    wide = [line for line in done.stdout.splitlines() if cell_len(line) > 80]
    assert [line for line in wide if not re.fullmatch(r" */\S+", line)] == []  # a path is never split
    assert done.stdout or command in ("mark", "check --since 90d")


def test_long_names_wrap_in_tables_that_keep_their_figures_whole(long_names):
    text = long_names.text("report", "--all")
    assert all(text.count(word) >= 6 for word in LONG_NAME.removeprefix("cron:").split())
    assert len(re.findall(r"^Job .* Failed .* Degraded$", text, re.MULTILINE)) == 1
    for row in long_names.json("report")["agent_types"]:
        assert "{median:,.0f} / {p90:,.0f}".format(**row["metrics"]["input_tokens"]) in text
    assert "Changes that show only within cron:nightly-dependency-audit" in long_names.text("compare")
