"""`expect`, and judging a stored record by another config."""

import json

import pytest

from hermes_eval import AgentType, Expect, Limits, Settings, score_files, score_text
from hermes_eval.scoring.verdict import rejudge
from hermes_eval.status.reasons import explain
from hermes_eval.store.archive import unstored_run
from hermes_eval.store.run import ENDED_BADLY
from tests.support.logs import CASES, Log
from tests.support.programs import run

CONFIG = 'agent_types:\n  "cron:digest": {expect: {tools: [read_file], min_tool_calls: 2}}\n'
SESSION = "cron_j1_20260302_080000"
STRICT = Settings(
    Limits(context_budget_tokens=6000, run_cap_s=30, repeats=1, tool_errors_allowed=1),
    (
        AgentType("workers", {"kind": "kanban"}, expect=Expect(("write_file",))),
        AgentType("digests", {"job": "^dig"}),
        AgentType("cli", expect=Expect(min_tool_calls=3)),
    ),
)


def digest(*tools):
    log = Log().cron("Running job 'digest' (ID: j1)").start(SESSION, platform="cron").reply(SESSION)
    for tool in tools:
        log.tool(SESSION, tool)
    return log.end(SESSION)


def home_with(tmp_path, config, log):
    (tmp_path / "eval").mkdir()
    (tmp_path / "logs").mkdir()
    (tmp_path / "eval" / "config.yaml").write_text(config)
    (tmp_path / "logs" / "agent.log").write_text(log.text)
    return tmp_path / "logs" / "agent.log"


@pytest.mark.parametrize(
    ("tools", "unmet"),
    [
        ([], ["read_file was not called", "0 of at least 2 tool calls"]),
        (["terminal", "patch"], ["read_file was not called"]),
        (["read_file", "terminal"], []),
    ],
)
def test_score_run_and_the_collector_agree(tmp_path, tools, unmet):
    log = home_with(tmp_path, CONFIG, digest(*tools))
    scored = json.loads(run("score-run", "--home", tmp_path, log).stdout)
    run("hermes-eval", "collect", "--home", tmp_path)
    stored = json.loads((tmp_path / "eval" / "eval.jsonl").read_text())
    for record in (scored, stored):
        assert (record["unmet"], record["failed_reasons"]) == (unmet, ["expectation"] if unmet else [])


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("{tool: [read_file]}", "unknown key"),
        ("[read_file]", "found a list"),
        ("{min_tool_calls: -1}", "at least 0"),
        ("{min_tool_calls: many}", "a plain number"),
        ("{tools: 'read_file, patch'}", "not the name of one tool"),
        ("{tools: [[read_file]]}", "expected text"),
    ],
)
def test_a_bad_expect_is_refused(tmp_path, expect, message):
    log = home_with(tmp_path, f"agent_types:\n  cli:\n    expect: {expect}\n", digest())
    done = run("score-run", "--home", tmp_path, log, code=2)
    assert message in done.stderr and "config.yaml" in done.stderr and "expect" in done.stderr


def test_a_run_whose_calls_are_not_all_known_is_not_judged():
    settings = Settings(agent_types=(AgentType("cron:digest", expect=Expect(("read_file",))),))
    unfinished = digest()
    unfinished.lines.pop()
    for text in (unfinished.text, CASES["0.19/codex-app-server-success"].read_text()):
        (record,) = score_text(text, settings=settings)
        assert (record["agent_type"], record["failed"]) == ("cron:digest", False)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("0.19", "main"))])
def test_judging_a_record_anew_is_as_good_as_scoring_its_log(name):
    usual = score_files(CASES[name], finished=True)
    strict = score_files(CASES[name], settings=STRICT, finished=True)
    assert [rejudge(record, STRICT) for record in usual] == strict
    assert [rejudge(record, Settings()) for record in strict] == usual


def test_a_type_that_goes_by_the_prompt_stays_while_its_rule_does():
    settings = Settings(agent_types=(AgentType("tidy", {"prompt": "^Tidy"}),))
    records = score_text(Log().run("a").run("b", prompt="Hello").text, settings=settings)
    assert [rejudge(record, settings)["agent_type"] for record in records] == ["tidy", "cli"]
    assert [rejudge(record, Settings())["agent_type"] for record in records] == ["cli", "cli"]


def test_a_damaged_record_is_named():
    (record,) = score_text(digest().text)
    with pytest.raises(ValueError, match=record["run_id"]):
        rejudge(record | {"tool_errors": "many"}, Settings())


def test_each_reason_is_explained_with_its_cause():
    settings = Settings(agent_types=(AgentType("cron:digest", expect=Expect(("read_file",))),))
    log = digest().cron("Job 'digest' completed successfully").cron("Job 'j1': unknown platform 'fax'")
    (record,) = score_text(log.text, settings=settings)
    stored = unstored_run(record)
    assert stored.labels.result == ENDED_BADLY
    assert [flag.text for flag in explain(stored, settings)] == [
        "the answer reached nobody (unknown platform 'fax')",
        "did not do what its agent type expects (read_file was not called)",
    ]
