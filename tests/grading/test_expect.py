"""A job's own definition of done: reading it from config.yaml, and checking an attempt against it."""

import os
import time

import pytest

from hermes_eval import Expect
from hermes_eval.config import JudgeSettings, read_config
from hermes_eval.grading import expect as expect_module
from hermes_eval.grading.attempt import outline_of
from hermes_eval.grading.expect import machine_checks
from hermes_eval.grading.grade import Grade, grade_attempt
from hermes_tool_policy.common.errors import BadFile
from tests.grading.attempts import FAILED_WRITE, READ, REPORT, card, cron, findings, terminal


def config(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    return read_config(tmp_path / "config.yaml")


def test_every_key_is_read(tmp_path):
    text = """
judge: {url: "http://127.0.0.1:8000/v1", model: qwen, max_per_day: 5}
agent_types:
  digest:
    expect:
      tools: [read_file]
      answer_matches: "(?i)backups"
      answer_not_matches: [TODO, 'n/a']
      must_report: yes
      differs_from_last: true
      files_updated: ~/board.html
      check: grep -q birch
      rubric: Names every host.
      ignore: [Nothing_Worked]
"""
    read = config(tmp_path, text)
    assert read.judge == JudgeSettings("http://127.0.0.1:8000/v1", "qwen", max_per_day=5)
    assert read.settings.rule_for("digest").expect == Expect(
        tools=("read_file",),
        answer_matches=("(?i)backups",),
        answer_not_matches=("TODO", "n/a"),
        must_report=True,
        differs_from_last=True,
        files_updated=("~/board.html",),
        check="grep -q birch",
        rubric="Names every host.",
        ignore=("nothing_worked",),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent_types: {a: {expect: {ignore: [nothing_works]}}}", "nothing_worked"),
        ("agent_types: {a: {expect: {answer_matches: '('}}}", "regular expression"),
        ('agent_types: {a: {expect: {answer_not_matches: "\\bx"}}}', "backspace"),
        ("agent_types: {a: {expect: {files_updated: '$HOME/a'}}}", "not expanded"),
        ("agent_types: {a: {expect: {check: ' '}}}", "a shell command"),
        ("judge: {url: 'http://a'}", "either `url` and `model`, or `profile`"),
        ("judge: {url: 'localhost:8000', model: m}", "expected a URL"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(BadFile, match=message):
        config(tmp_path, text)


@pytest.mark.parametrize(
    ("expect", "attempt", "evidence"),
    [
        (Expect(tools=("read_file",)), cron(), None),
        (Expect(tools=("terminal",)), cron(calls=[terminal("grep a b", 1)]), None),
        (Expect(tools=("write_file",)), cron(calls=[READ, FAILED_WRITE]), "write_file was called, but never worked"),
        (Expect(tools=("web_search",)), cron(), "web_search was not called"),
        (Expect(min_tool_calls=2), cron(), "it made 1"),
        (Expect(answer_matches=("(?i)tape", "Birch")), cron(), "(answer_matches: Birch)"),
        (Expect(answer_matches=("Birch",)), cron("[SILENT]"), None),
        (Expect(answer_matches=("Birch",)), card("Name a host", "Birch", answer="Done."), None),
        (Expect(answer_not_matches=(r"\d+ in",)), cron(), "found '4 in'"),
        (Expect(must_report=True), cron("Nothing new.\n[SILENT]"), "it answered [SILENT]"),
        (Expect(must_report=True), cron(), None),
        (Expect(differs_from_last=True), cron(REPORT + "\n"), "the same as the last one"),
        (Expect(differs_from_last=True), cron("Tape is low."), None),
    ],
)
def test_the_keys_that_need_only_the_transcript(expect, attempt, evidence):
    found = findings(attempt, expect=expect, last=outline_of(cron()))
    if evidence:
        assert evidence in found["expectation"]
    else:
        assert found == {}


def test_an_edit_of_expect_applies_to_a_stored_grade_as_far_as_it_can():
    before = Expect(answer_matches=("Birch",))
    grade = Grade.from_json(grade_attempt(cron(calls=[terminal("probe", 7)]), before).to_json())
    assert [one.kind for one in grade.findings_under(before)] == ["nothing_worked", "expectation"]

    after = Expect(answer_matches=("Cedar",), ignore=("nothing_worked",))
    assert grade.findings_under(after) == []
    assert {one.name: one.outcome for one in grade.checks_under(after)}["answer_matches: Cedar"] == "not_checked"
    assert len(grade.findings_under(after._replace(tools=("read_file",)))) == 1


@pytest.mark.parametrize(
    ("content", "age", "too_late", "outcome", "detail"),
    [
        ("x", 550, None, "passed", "changed at"),
        ("x", 550, "it ran again", "passed", "changed at"),
        ("x", 700, None, "failed", "before the attempt began"),
        ("x", 700, "it ran again", "failed", "before the attempt began"),
        ("", 550, None, "failed", "is empty"),
        (None, 0, None, "failed", "does not exist"),
        (None, 0, "it ran again", "not_checked", "too late to tell: it ran again"),
        ("x", 480, "it ran again", "not_checked", "too late to tell: it ran again"),
        ("x", 0, None, "not_checked", "after the attempt ended"),
    ],
)
def test_files_updated(tmp_path, content, age, too_late, outcome, detail):
    now = time.time()
    if content is not None:
        (tmp_path / "board.html").write_text(content)
        os.utime(tmp_path / "board.html", (now - age, now - age))
    attempt = card("Write the board", "Done.", workspace=tmp_path, started=now - 600, ended=now - 500)
    (check,) = machine_checks(Expect(files_updated=("board.html",)), attempt, too_late)
    assert check.outcome == outcome and detail in check.detail


@pytest.mark.parametrize(
    ("command", "outcome", "detail"),
    [
        ("grep -q birch", "passed", "exit 0"),
        ("test -f here && grep -q cedar || { echo no cedar; exit 3; }", "failed", "exit 3: no cedar"),
        ("no-such-program", "not_checked", "could not run"),
        ("sleep 60 & sleep 60", "not_checked", "ran out of time"),
    ],
)
def test_a_command_gets_the_answer_as_data_and_has_a_time_limit(tmp_path, monkeypatch, command, outcome, detail):
    if "sleep" in command:
        monkeypatch.setattr(expect_module, "COMMAND_LIMIT_S", 0.1)
    (tmp_path / "here").touch()
    attempt = card("Name a host", "birch $(touch planted); `touch planted`", workspace=tmp_path)
    (check,) = machine_checks(Expect(check=command), attempt, None)
    assert check.outcome == outcome and detail in check.detail
    assert not (tmp_path / "planted").exists()


def test_a_workspace_that_hermes_has_deleted_fails_only_a_check_of_the_answer(tmp_path):
    attempt = card("Write it", "Done.", workspace=tmp_path / "gone", started=1, ended=2)
    checks = machine_checks(Expect(files_updated=("out.md",), check="test -f out.md"), attempt, None)
    assert [check.outcome for check in checks] == ["not_checked", "not_checked"]
    assert machine_checks(Expect(check="grep -q Done"), attempt, None)[0].outcome == "passed"
    assert machine_checks(Expect(check="grep -q birch"), attempt, None)[0].outcome == "failed"


def test_a_command_that_was_pasted_with_no_break_spaces_is_refused(tmp_path):
    with pytest.raises(BadFile, match="no-break spaces"):
        config(tmp_path, "agent_types: {a: {expect: {check: 'grep\xa0-q\xa0birch'}}}")
