"""Findings, `expect` and the judge as the commands show them, on a hand-made home."""

import json
import os
import socket
from dataclasses import replace

import pytest

from hermes_eval.config import read_config
from hermes_eval.trials.profile_judge import make_judge
from hermes_tool_policy.common.homes import Home
from tests.answers.stores import HOUR, NOW, Operator, record, stamp
from tests.grading.attempts import FAILED_WRITE, READ, REPORT, TASK, terminal
from tests.support.schemas import validate
from tests.support.scripted_model import Reply, ScriptedModel
from tests.support.stores import Cron, Kanban, State

JOB = "aaaaaaaaaaaa"
MARKUP = '{"name": "read_file", "arguments": {"path": "/srv/stock.csv"}}'


class Farm(Operator):
    """A home with one hourly job, `stock`, whose runs have transcripts."""

    def __init__(self, home):
        super().__init__(home)
        self.cron, self.state, self.records = Cron(home), State(home), []
        self.cron.job(JOB, "stock")

    def turn(self, ago, prompt, answer, calls, **fields):
        at = NOW - ago
        tools = {call.tool: sum(other.tool == call.tool for other in calls) for call in calls}
        run = record(at=at, tool_calls=len(calls), tools=tools, **fields)
        session = run["session_id"]
        self.state.session(session, at)
        self.state.message(session, at, "user", prompt)
        for number, call in enumerate(calls):
            request = {"id": f"c{number}", "function": {"name": call.tool, "arguments": json.dumps(call.arguments)}}
            self.state.message(session, at + 1, "assistant", "", tool_calls=json.dumps([request]))
            self.state.message(session, at + 1, "tool", call.result, tool_call_id=f"c{number}")
        self.state.message(session, at + 59, "assistant", answer)
        self.records.append(run)
        self.store(self.records)
        return run["run_id"]

    def fire(self, ago, answer=REPORT, calls=(READ,)):
        self.cron.fire(JOB, NOW - ago - 1)
        labels = {"platform": "cron", "kind": "cron", "agent_type": "cron:stock", "job_id": JOB, "job_name": "stock"}
        return self.turn(ago, TASK, answer, calls, **labels)

    def work(self, summary, calls, workspace=None):
        board = Kanban(self.home)
        with board.open() as connection:
            connection.execute("ALTER TABLE tasks ADD COLUMN workspace_path")
        board.card("t_1", "Write the board", "done", workspace_path=workspace and str(workspace))
        board.attempt("t_1", NOW - 600, "completed", summary=summary)
        labels = {"kind": "kanban", "agent_type": "kanban", "card_id": "t_1", "card_state": "completed"}
        return self.turn(598, "work kanban task t_1", "Closed.", calls, **labels)

    def set(self, expect=None, agent_type="cron:stock", **top):
        self.configure(json.dumps({"agent_types": {agent_type: {"expect": expect or {}}}, **top}))

    def problems(self):
        return {one["name"]: one["detail"] for one in self.json("check", code=None)["problems"]}

    def checks(self, run_id):
        return {one["name"]: (one["outcome"], one["detail"]) for one in self.json("show", run_id)["checks"]}


@pytest.fixture
def farm(tmp_path):
    (tmp_path / "home").mkdir()
    return Farm(tmp_path / "home")


@pytest.fixture
def judge(farm):
    with ScriptedModel(socket.create_server(("127.0.0.1", 0))) as endpoint:
        farm.set(judge={"url": endpoint.url, "model": "j"})
        yield endpoint


def graded(score, reasoning="Because."):
    return Reply(json.dumps({"score": score, "reasoning": reasoning}), toolless=True)


def test_a_finding_is_in_every_answer_before_and_after_grade_and_outlasts_the_transcript(farm):
    for hours in (4, 3, 2):
        farm.fire(hours * HOUR)
    lazy = farm.fire(600, "Let me check the stock.", [])

    def assert_not_done():
        assert "Answered without looking" in farm.problems()["cron:stock"]
        assert "Let me check the stock." in farm.problems()["cron:stock"]
        assert farm.json("jobs")["jobs"][0]["ok"] is False
        assert "Answered without looking" in farm.text("failures")
        assert farm.json("show", lazy)["failed_reasons"] == ["did_not_look"]
        assert farm.checks(lazy)["garbage"][0] == "passed"

    assert_not_done()
    assert not (farm.home / "eval" / "attempts.jsonl").exists()
    assert farm.json("grade")["by_type"]["grading"] == 4
    assert "grading" not in farm.json("grade")["by_type"]
    assert_not_done()
    (farm.home / "state.db").unlink()
    assert_not_done()
    assert "Two items" not in (farm.home / "eval" / "attempts.jsonl").read_text()

    farm.set({"ignore": ["did_not_look"]})
    assert farm.problems() == {}


def test_compare_counts_findings(farm):
    for hours in range(40, 0, -1):
        farm.fire(hours * HOUR, *((REPORT, [READ]) if hours > 20 else (MARKUP, [])))
    assert farm.json("compare", "--at", stamp(NOW - 20.5 * HOUR))["verdict"] == "worse"


def test_a_card_that_was_closed_after_its_only_write_failed_is_not_done(farm):
    farm.work("Fertig.", [READ, FAILED_WRITE])
    (detail,) = farm.problems().values()
    assert "no write worked" in detail and "Permission denied" in detail
    assert farm.json("jobs")["cards"][0]["ok"] is False


def test_without_a_transcript_the_answer_is_said_to_be_not_checked(farm):
    run_id = farm.fire(600)
    (farm.home / "state.db").unlink()
    farm.run("grade")
    assert farm.checks(run_id)["answer"][0] == "not_checked"
    assert "not checked" in farm.text("show", run_id)
    assert any("was not checked" in note for note in farm.json("check")["notes"])


def test_only_grade_runs_a_check_and_only_once_for_the_latest_attempt(farm, tmp_path):
    farm.set({"check": f"cat >> {tmp_path}/seen; exit 1"})
    earlier, latest = farm.fire(2 * HOUR, "Old."), farm.fire(600, "New.")
    assert farm.problems() == {} and not (tmp_path / "seen").exists()
    farm.run("grade"), farm.run("grade")
    assert (tmp_path / "seen").read_text() == "New.\n"
    assert "exit 1" in farm.problems()["cron:stock"]
    assert ("not_checked", "too late to tell: the job has run again since") in farm.checks(earlier).values()
    assert ("failed", "exit 1") in farm.checks(latest).values()


def test_a_cards_paths_start_from_its_workspace_and_its_answer_has_its_summary(farm, tmp_path):
    (tmp_path / "out.md").write_text("x")
    os.utime(tmp_path / "out.md", (NOW - 570, NOW - 570))
    farm.set({"files_updated": ["out.md", "other.md"], "answer_matches": "birch"}, "kanban")
    run_id = farm.work("It is birch.", [terminal("./write")], tmp_path)
    farm.run("grade")
    outcomes = {name: outcome for name, (outcome, _) in farm.checks(run_id).items() if ":" in name}
    assert outcomes == {
        "answer_matches: birch": "passed",
        "files_updated: out.md": "passed",
        "files_updated: other.md": "failed",
    }


def test_an_edit_of_tools_applies_to_stored_attempts_and_a_failed_call_does_not_count(farm):
    farm.fire(600, calls=[READ, FAILED_WRITE])
    farm.run("grade")
    assert farm.problems() == {}
    farm.set({"tools": ["write_file"]})
    assert "write_file was called, but never worked" in farm.problems()["cron:stock"]


def test_the_judge_reads_each_new_attempt_once_masked_and_only_in_grade(farm, judge):
    (farm.home / ".env").write_text("SHOP_TOKEN=plainlyasecret77\n")
    judge.script("all", graded(0), graded(0, "It only promises."), graded(1), match=".")
    farm.fire(2 * HOUR, "Now I will write it, with plainlyasecret77.")
    assert farm.problems() == {} and judge.ledger == []
    farm.run("grade"), farm.run("grade")
    assert "Judged not done: the judge says: It only promises." in farm.problems()["cron:stock"]
    assert len(judge.ledger) == 2 and "plainlyasecret77" not in json.dumps(judge.ledger[1].request)

    farm.fire(600, MARKUP, [])
    farm.run("grade")
    assert len(judge.ledger) == 3  # the known-bad sample is sent once a day
    assert farm.problems()["cron:stock"].startswith("Wrote a tool call as text")  # though the judge passed it
    validate("judge-state", json.loads((farm.home / "eval" / "judge-state.json").read_text()))


def test_the_judge_keeps_to_max_per_day_and_takes_the_latest_first(farm, judge):
    farm.set({"rubric": "Names tape."}, judge={"url": judge.url, "model": "j", "max_per_day": 2})
    judge.script("all", graded(0), graded(0.1, "No tape."), graded(1), match=".")
    earlier, latest = farm.fire(2 * HOUR), farm.fire(HOUR)
    farm.run("grade")
    farm.fire(600)
    farm.run("grade")
    assert len(judge.ledger) == 3
    assert farm.checks(latest)["rubric: Names tape."] == ("failed", "the judge says: No tape.")
    assert farm.checks(earlier)["judged_undone"] == ("not_checked", "the judge had reached its max_per_day of 2")


@pytest.mark.parametrize(
    ("replies", "why"),
    [
        ([Reply(status=401, toolless=True)], "HTTP 401"),
        ([graded(1)], "passed a known-bad"),
        ([graded(0), *[Reply("Fine, I think.", toolless=True)] * 2], "does not parse"),
    ],
)
def test_a_broken_judge_is_one_problem_of_its_own_and_fails_no_job(farm, judge, replies, why):
    judge.script("all", *replies, graded(0), graded(1), match=".")
    farm.fire(1500)
    run_id = farm.fire(1200)
    farm.run("grade")
    assert list(farm.problems()) == ["judge"] and why in farm.problems()["judge"]
    assert farm.json("jobs")["jobs"][0]["ok"] is True
    assert farm.checks(run_id)["judged_undone"][0] == "not_checked"

    farm.fire(600)
    farm.run("grade")
    assert farm.problems() == {}


def test_the_judge_of_a_profile_has_its_model_and_key(farm, judge):
    docs = farm.home / "profiles" / "docs"
    docs.mkdir(parents=True)
    model = {"default": "qwen", "provider": "custom", "base_url": judge.url, "api_key": "${DOCS_KEY}"}
    (docs / "config.yaml").write_text(json.dumps({"model": model}))
    (docs / ".env").write_text("DOCS_KEY=key-of-docs-123\n")
    farm.set(judge={"profile": "docs"})
    assert make_judge(Home(farm.home), read_config(farm.home / "eval" / "config.yaml").judge).key == "key-of-docs-123"
    judge.script("all", graded(0), graded(0), match=".")
    farm.fire(600)
    farm.run("grade")
    assert [entry.model for entry in judge.ledger] == ["qwen", "qwen"]
    assert list(farm.problems()) == ["cron:stock"]


def test_expect_proposes_from_the_good_runs_and_names_those_that_it_would_have_failed(farm, tmp_path):
    write = replace(FAILED_WRITE, result='{"bytes_written": 14}', ok=True)
    for hours in (5, 4, 3):
        farm.fire(hours * HOUR, calls=[READ, write])
    idle = farm.fire(2 * HOUR, "Now I will sort them and write it up:")
    failed = farm.fire(HOUR, MARKUP, [])

    answer = farm.json("expect", "stock")
    assert answer["expect"] == {
        "tools": ["read_file", "write_file"],
        "answer_matches": ["(?i)reorder", "(?i)stock"],
        "files_updated": ["/srv/board.html"],
    }
    assert {run["run_id"]: run["counts_as_done"] for run in answer["would_fail"]} == {idle: True, failed: False}
    (tmp_path / "config.yaml").write_text(farm.text("expect", JOB))
    assert read_config(tmp_path / "config.yaml").settings.rule_for("cron:stock").expect.tools[1] == "write_file"
    assert "stock" in farm.refused("expect", "stok")
