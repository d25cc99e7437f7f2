"""Holdouts, experiments and profiles each have a trend of their own."""

import json
from pathlib import Path

import pytest

from hermes_eval.trials import model
from hermes_tool_policy.common.homes import Home
from tests.support.programs import run
from tests.support.schemas import validate

from .helpers import probe, report_of, write

pytestmark = pytest.mark.slow

URL = "http://127.0.0.1:9/v1"  # only ever written into settings


def answer(folder, command, *flags):
    return json.loads(run("hermes-eval", command, "--json", "--home", folder / "home", *flags).stdout)


def rows(folder, *flags):
    return [(row["name"], row["pass_rate"], row["gate_passed"]) for row in answer(folder, "report", *flags)["suites"]]


def as_released(folder):
    """Take the keys out of the one line of suites.jsonl that version 1 need not have."""
    path = folder / "home" / "eval" / "suites.jsonl"
    line = json.loads(path.read_text())
    validate("suites", line)
    path.write_text(json.dumps({key: line[key] for key in line.keys() - {"groups", "profile", "experiment"}}) + "\n")


def test_a_holdout_row_has_the_holdout_tasks_alone(tmp_path):
    tasks = [*(probe(f"open-{number}") for number in range(9)), probe("held", "false", holdout=True)]
    report = report_of(tmp_path, tasks, "--holdout", code=1)
    assert rows(tmp_path) == [("e", 1, True), ("e (holdout)", 0, False)]
    assert [row["counts"] for row in answer(tmp_path, "report")["suites"]] == [{"PASS": 9}, {"FAIL": 1}]

    as_released(tmp_path)
    assert rows(tmp_path) == [("e", 1, False), ("e (holdout)", 0, False)]
    Path(report["report"]).unlink()
    assert rows(tmp_path) == [("e (holdout)", None, False)]


def test_a_failure_outside_the_holdout_is_not_the_holdouts(tmp_path):
    report_of(tmp_path, [probe("open", "false"), probe("held", holdout=True)], "--holdout", code=1)
    assert rows(tmp_path) == [("e", 0, False), ("e (holdout)", 1, True)]
    assert answer(tmp_path, "failures")["trial_modes"][0]["where"] == [{"suite": "e", "count": 1}]


def test_an_experiment_leaves_the_live_row_and_promotes_nothing(tmp_path):
    report_of(tmp_path, [probe("a", "false")], code=1)
    soul = write(tmp_path, "soul.md", "Be brief.")
    reports = [report_of(tmp_path, [probe("a")], "--soul", soul, kind="capability") for _ in range(3)]
    assert (reports[-1]["experiment"], reports[-1]["promote"]) == (["soul"], [])
    assert rows(tmp_path) == [("e", 0, False), ("e (experiment: soul)", 1, True)]


def test_each_profile_has_its_row_and_a_line_without_one_joins_the_next(tmp_path):
    for name in ("docs", "ops"):
        (tmp_path / "home" / "profiles" / name).mkdir(parents=True)
    report_of(tmp_path, [probe("a")], "-p", "docs")
    as_released(tmp_path)
    report_of(tmp_path, [probe("a", "false")], "-p", "docs", code=1)
    report_of(tmp_path, [probe("a")], "-p", "ops")
    found = [(row["profile"], row["runs"], row["gate_passed"]) for row in answer(tmp_path, "report")["suites"]]
    assert found == [("docs", 2, False), ("ops", 1, True)]
    exported = run("hermes-eval", "export", "prometheus", "--home", tmp_path / "home").stdout.splitlines()
    assert len({line.rpartition(" ")[0] for line in exported if "suite_pass_ratio{" in line}) == 2


@pytest.mark.parametrize(
    ("name", "address", "replaces"),
    [(None, None, False), ("live", URL + "/", False), ("other", None, True), ("live", URL + "/other", True)],
)
def test_flags_that_name_the_live_model_are_no_experiment(tmp_path, name, address, replaces):
    write(tmp_path, "config.yaml", {"model": {"default": "live", "provider": "custom", "base_url": URL}})
    assert model.resolve(Home(tmp_path), name, address, None, None).replaces_live_model is replaces
