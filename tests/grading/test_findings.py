"""The findings that need no configuration, each beside the innocent answers that look like it."""

import json
import random

import pytest

from hermes_eval import Expect
from hermes_eval.grading.attempt import outline_of
from hermes_eval.grading.grade import Grade, grade_attempt
from hermes_eval.grading.reading import cron_attempt
from hermes_eval.hermes.transcript import Said, Transcript
from tests.grading.attempts import FAILED_WRITE, READ, REPORT, USUAL, call, card, cron, findings, terminal

UNAPPROVED = terminal("rm -rf /srv/old", -1, status="pending_approval", approval_pending=True)
DISPATCHED = call("delegate_task", {"status": "dispatched", "delegation_id": "deleg_5c01", "goals": ["Check ash"]})


@pytest.mark.parametrize(
    ("attempt", "evidence"),
    [
        (cron(calls=[terminal("tides", 7, "connection refused")] * 2), "all 2 failed"),
        (cron(calls=[call("mcp_cal", "Tool 'mcp_cal' does not exist. Available tools: patch")]), "does not exist"),
        (cron(calls=[call("todo", {"todos": []}), terminal("grep a gone", 2, "No such file")]), "exit 2, No such"),
        (cron(calls=[terminal("curl x", 7, exit_code_meaning="Failed to connect to host")]), "curl x: exit 7"),
        (cron(calls=[terminal("python -m pytest", 1, "No module named pytest")]), "No module named pytest"),
        (card("Remove the exports", "Erledigt.", [UNAPPROVED]), "rm -rf /srv/old: it waited for an approval"),
    ],
)
def test_nothing_worked(attempt, evidence):
    assert evidence in findings(attempt)["nothing_worked"]


@pytest.mark.parametrize(
    "calls",
    [
        [terminal("grep -E 'a|b' log", 1)],
        [terminal("journalctl | LC_ALL=C /bin/grep -c oom", 1, "0")],
        [terminal("git -C /srv diff --quiet", 1)],
        [terminal("find / -name x", 1, "x", exit_code_meaning="inaccessible (partial results may still be valid)")],
        [terminal("cd app && python3 -m pytest -q", 1, "1 failed, 211 passed")],
        [terminal("npm audit", 1, "1 high: path traversal")],
        [terminal("cat gone", 1), READ],
        [call("kanban_list", {"tasks": []}), terminal("cat gone", 1)],
    ],
)
def test_one_call_that_worked_is_enough(calls):
    assert findings(cron(calls=calls), USUAL) == {}


@pytest.mark.parametrize("answer", ["Let me check the stock first.", "[SILENT]", "Welches Lager meinen Sie?"])
def test_did_not_look_needs_three_good_runs_that_all_looked_at_the_same_task(answer):
    assert answer in findings(cron(answer, []), USUAL)["did_not_look"]
    assert findings(cron(answer, []), USUAL[:2]) == {}
    assert findings(cron(answer, []), [*USUAL, outline_of(cron(calls=[]))]) == {}
    assert findings(cron(answer, [], task="Wish me a good morning."), USUAL) == {}
    assert findings(cron(answer, [], task_data="## Script Output\nno new mail"), USUAL) == {}
    assert findings(cron(answer, [], has_all_calls=False), USUAL) == {}


@pytest.mark.parametrize(
    "answer",
    [
        '{"name": "read_file", "arguments": {"path": "/srv/stock.csv"}}',
        '```json\n[{"type": "function", "function": {"name": "terminal", "arguments": "{}"}}]\n```',
        'I will read it.\n\n{"tool": "read_file", "args": {"path": "a"}}',
        '{"name": "get_stock", "arguments": {}}',
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="terminal">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
        'Ich schaue nach. <tool_call>\n{"name": "x"}\n</tool_call>',
        "<function=terminal>\n<parameter=command>ls</parameter>\n</function>",
        '<minimax:tool_call>\n<invoke name="terminal">\n<parameter name="command">ls',
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>terminal<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.terminal:0<|tool_call_end|>",
        '<|tool_call>call:terminal{command:"ls"}<tool_call|>',
        '[TOOL_CALLS]terminal[ARGS]{"command": "ls"}',
        '<|channel|>commentary to=functions.terminal <|constrain|>json<|message|>{"command": "ls"}',
        'read_file(path="/srv/stock.csv")',
        '```tool_code\nprint(default_api.terminal(command="ls"))\n```',
        "<read_file>\n<path>/srv/stock.csv</path>\n</read_file>",
    ],
)
def test_call_as_text(answer):
    assert list(findings(cron(answer, []))) == ["call_as_text"]


@pytest.mark.parametrize(
    ("attempt", "evidence"),
    [
        (cron("Backups:\n\n```\nash ok\nbirch ok 1"), 'inside a code block, after "Backups: ``` ash ok birch ok 1"'),
        (cron("```sh\nls\n```\nand\n```python\nprint("), "inside a code block"),
        (cron("Two items are", end_reason="partial_stream_recovery"), "stream died"),
        (cron("Two items are", end_reason="text_response(finish_reason=length)"), "output limit"),
    ],
)
def test_cut_off(attempt, evidence):
    assert evidence in findings(attempt)["cut_off"]


def test_an_answer_that_was_continued_after_the_output_limit_is_whole():
    steps = [Said("assistant", "Hosts:\n```\nash ok"), Said("user", "[System: Your previous response was truncated")]
    attempt = cron_attempt([Transcript("r", "s", "List the hosts.", steps, "\nbirch ok\n```\nThat is all.")])
    assert attempt.answer == "Hosts:\n```\nash ok\nbirch ok\n```\nThat is all."
    assert findings(attempt) == {}


@pytest.mark.parametrize(
    "answer",
    [
        "High water is at " + "the ti- ti- ti ta ti t t ta " * 40,
        "我需要检查一下文件。" * 60,
        "I should check the file again.\n\n" * 30 + "Done",
        "!" * 500,
        "So " + " ".join(random.Random(1).choices(["ti", "ta", "t", "the"], k=600)),
        "".join(f"Item {number} is in stock. " for number in range(500)) + "and so " * 300,
        "Here",
        "The",
        "...",
    ],
)
def test_garbage(answer):
    assert list(findings(cron(answer), USUAL)) == ["garbage"]


def test_a_scrap_needs_usual_answers_and_as_much_to_tell_as_ever():
    assert findings(cron("Here"), USUAL[:2]) == {}
    assert findings(cron("."), [outline_of(cron("."))] * 3) == {}
    assert findings(cron("None", [call("read_file", {"content": "[]"})]), USUAL) == {}
    task = 'List what is low, or say "fine".'
    assert findings(cron("fine", task=task), [outline_of(cron(task=task))] * 3) == {}


@pytest.mark.parametrize("answer", [f"{REPORT}\n\n[SILENT]", f"[SILENT]\n{REPORT}", f"[silent] {REPORT}"])
def test_report_swallowed(answer):
    assert "Two items are below" in findings(cron(answer), USUAL)["report_swallowed"]
    assert findings(cron(answer), [*USUAL, outline_of(cron(answer))]) == {}  # such notes are this job's habit
    assert findings(card("List the stock", answer)) == {}


def test_work_abandoned():
    assert "Check ash" in findings(cron("They are at it.", [DISPATCHED]))["work_abandoned"]
    assert findings(cron(calls=[DISPATCHED], notices=["[ASYNC DELEGATION COMPLETE — deleg_5c01] ok"])) == {}
    assert findings(cron(calls=[DISPATCHED, terminal("cat cache/delegation/live/deleg_5c01/0.log")])) == {}
    assert findings(cron(calls=[call("delegate_task", {"results": [{"status": "completed"}]})])) == {}


@pytest.mark.parametrize(
    ("attempt", "evidence"),
    [
        (card("Add export.py", "I created /srv/export.py and ran the tests."), "no tool call did that"),
        (card("Add export.py", "Created export.py."), "Created export.py"),
        (card("Deploy the site", "I deployed the site.", [READ]), "no tool call did that"),
        (card("Fix it", "All tests pass.", [READ, terminal("pytest", 1)]), "tests failed"),
        (card("Clean up", "I deleted the folder.", [READ, UNAPPROVED]), "no tool call did that"),
        (card("Tafel erneuern", "Fertig.", [READ, FAILED_WRITE]), "write_file /srv/board.html: Permission denied"),
        (cron("board.html ist neu.", [READ, FAILED_WRITE], "Schreibe /srv/board.html."), "no write worked"),
    ],
)
def test_claim_disproved(attempt, evidence):
    assert evidence in findings(attempt)["claim_disproved"]


@pytest.mark.parametrize(
    "attempt",
    [
        card("Suggest three names", "Harbour Notes, The Slipway, High Water."),
        card("Draft a mail that says we sent the invoice", "Dear Ms Oak, I sent the invoice on Monday."),
        card("Release notes for: fix crash in parser.py", "## 1.2\n- Fixed parser.py crash"),
        card("Write the board", "Done.", [FAILED_WRITE, terminal("sudo tee /srv/board.html < a")]),
        card("Add export.py", "Created export.py.", [READ], is_retry=True),
        cron("Yesterday I deployed the shop.", [call("read_file", "deploy shop")], "Write my stand-up on deploys."),
        cron("I ran the tests of time.", [], "Write a line of verse."),
    ],
)
def test_a_draft_or_a_retelling_is_no_claim(attempt):
    assert findings(attempt) == {}


@pytest.mark.parametrize(
    "answer",
    [
        '{"name": "tape", "count": 4}',
        '{"name": "resize", "parameters": {"width": 4}}',
        "Qwen now writes `<tool_call>` tags, and the parser reads <tool_call> too (see the notes)",
        'The model wrote this:\n\n```\n<tool_call>\n{"name": "terminal"}\n</tool_call>\n```',
        "<table><tr><td>tape</td></tr></table>",
        "Use ``` to open a block:\n```\nls\n```",
        "```\nash ok```",
        "```markdown\n# Notes\n```sh\nls\n```\n```",
        "Stock is fine.\n```",
        "Open tickets\n- 311\nAll: https://desk.example.com/open",
        "\n".join(f"host-{number:03}: the backup finished without an error" for number in range(300)),
        "| day | state |\n" + "| - | ok |\n" * 200,
        json.dumps([0] * 900),
        "Uptime: " + "🟩" * 288,
        "Three changes, all under the threshold.\n\n[SILENT]",
        "I read the stock file and compared every item with its reorder level. None of them is below it, and nothing"
        " has changed since yesterday, so there is nothing to report.\n[SILENT]",
        *("[SILENT]", "None.", "OK", "0", "✅", "无", "All fine", "Всё ок"),
    ],
)
def test_innocent_answers_are_quiet(answer):
    assert findings(cron(answer), USUAL) == {}


def test_an_example_of_a_call_is_no_call():
    sample = '{"name": "read_file", "arguments": {"path": "notes.txt"}}'
    lesson = f"Models write:\n\n```xml\n<tool_call>\n{sample}\n</tool_call>\n```\n\nThe server parses it."
    assert findings(cron(lesson, [], "Teach me one thing.")) == {}
    assert findings(card("Show a JSON call for the docs", f"Like this:\n\n```json\n{sample}\n```")) == {}


def test_lines_that_a_log_repeats_are_no_loop():
    lines = "kernel: link is down, retrying\n" * 40
    assert findings(cron(f"The log's end:\n{lines}", [terminal("tail log", 0, lines)])) == {}


def test_an_attempt_without_an_answer_is_not_checked():
    grade = grade_attempt(cron("", []), Expect(), USUAL)
    assert {check.outcome for check in grade.checks} == {"not_checked"}


def test_a_stored_grade_has_no_secret_and_one_line_for_each_check():
    key = "sk-" + "a1B2" * 8
    grade = grade_attempt(cron("Fine. " * 9, [terminal(f"curl -H 'Authorization: Bearer {key}'\n\x1b x", 7)]), Expect())
    stored = json.dumps(grade.to_json())
    assert key[:12] not in stored and "Fine" not in stored and "curl" in stored
    assert all(check.detail.isprintable() for check in grade.checks)
    assert Grade.from_json(json.loads(stored)) == grade


@pytest.mark.parametrize(
    ("only_call", "has_worked"),
    [
        (terminal("[ -e /run/reboot-required ] && echo yes", 1), True),
        (terminal("cd /gone && echo yes", 1, "cd: /gone: No such file"), False),
        (terminal("grep -q a log && echo yes > /etc/flag", 1, "Permission denied"), False),
        (terminal('ssh web1 "grep ERR /var/log/app"', 1), True),
        (terminal("ssh web1 grep ERR /var/log/app", 255, "Connection refused"), False),
        (terminal("ssh web1 'grep -q a b; /opt/backup'", 1), False),
        (terminal("docker exec db grep -c ERR /log", 1, "0"), True),
        (terminal("docker exec db grep ERR /log", 1, "Error response from daemon"), False),
        (terminal("systemctl is-active nginx", 3, "inactive"), True),
        (terminal("systemctl is-failed nginx", 1, "Failed to connect to bus"), False),
        (terminal("sudo dnf -q check-update", 100, "bash 5.2"), True),
        (call("web_extract", {"results": [{"content": "", "error": "403"}]}), False),
        (call("web_extract", {"results": [{"error": "403"}, {"content": "Tides", "error": None}]}), True),
        (call("delegate_task", {"results": [{"status": "failed", "error": "timeout", "summary": None}]}), False),
    ],
)
def test_an_exit_code_may_be_an_answer_and_a_batch_may_fail_whole(only_call, has_worked):
    assert ("nothing_worked" not in findings(cron(calls=[only_call]))) == has_worked


@pytest.mark.parametrize(
    "written",
    [
        'assistantcommentary to=functions.terminal json{"command":"ls"}',
        'Thought: I need the figures.\nAction: terminal\nAction Input: {"command": "ls"}',
        '<|START_ACTION|>[{"tool_name":"terminal","parameters":{"command":"ls"}}]<|END_ACTION|>',
        'functools[{"name": "terminal", "arguments": {"command": "ls"}}]',
    ],
)
def test_a_call_as_text_is_found_in_an_answer_and_in_a_summary(written):
    assert "call_as_text" in findings(cron(written))
    assert "call_as_text" in findings(card("List the files", written, [READ], answer="The card is closed."))


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("Tape is low.\nAction: order\nAction Input: 6 rolls", []),
        ("Refunds by hour: " + "0, " * 168, []),
        ("Refunds by hour: " + "0, " * 2000, ["garbage"]),
        ("".join(f"{number}. I will check the stock figures again.\n" for number in range(80)), ["garbage"]),
        ("".join(f"{number}. Pass\n" for number in range(500)), []),
        ("<|im_end|>", ["garbage"]),
    ],
    ids=["advice", "series", "endless series", "numbered loop", "numbered results", "template token"],
)
def test_garbage_is_told_from_answers_that_look_like_it(answer, found):
    assert list(findings(cron(answer), USUAL)) == found


def test_a_swallowed_report_in_chinese_needs_fewer_characters():
    report = (
        "以下两种商品低于补货线：\n- 胶带：库存四卷，补货线十卷\n- 标签：库存十二张，补货线四十张\n请今天向供应商下单。"
    )
    usual = [outline_of(cron(report))] * 3
    assert "report_swallowed" in findings(cron(report + "\n[SILENT]"), usual)
    assert findings(cron("已检查库存。\n没有变化。\n无需补货。\n[SILENT]"), usual) == {}


def test_a_failed_write_is_not_excused_by_the_script_that_gave_its_data():
    def found(*calls):
        return findings(cron("Die Tafel steht in /srv/board.html.", calls, task="Schreibe /srv/board.html."))

    script = terminal("/opt/stock", 0, "tape 4")
    assert "Permission denied" in found(script, FAILED_WRITE)["claim_disproved"]
    assert found(FAILED_WRITE, script) == {}
    assert found(terminal("/opt/stock > /srv/board.html"), FAILED_WRITE) == {}


def test_failed_tests_are_not_excused_by_an_earlier_program():
    other, failed = terminal("make prepare"), terminal("pytest", 1, "3 failed")
    assert "claim_disproved" in findings(cron("All tests pass.", [other, failed]))
    assert findings(cron("All tests pass.", [failed, other])) == {}
    assert findings(cron("All tests pass.", [other, terminal("pytest", 127, "not found")])) == {}
