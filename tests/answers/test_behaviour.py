"""The behaviour that `failures` names, and the file that it keeps for each week."""

import shlex
import subprocess
from datetime import datetime

import pytest

from hermes_eval.reports import behaviour
from hermes_eval.timers import tasks, units
from hermes_tool_policy.common.homes import Home
from tests.support.scripted_model import Call, Reply, use
from tests.support.stores import fingerprints

from .stores import DAY, HOSTILE, Operator, ended, record
from .test_transcript import KEY, START, Session

OK, FAILED = {"success": True}, {"error": "no such file"}
PATCH = ("patch", {"path": "src/app.py", "old_string": "x = 1", "new_string": "x = 2"}, OK)
WRITE = ("write_file", {"path": "notes.md", "content": "new"}, OK)


def shell(command, output="", code=0):
    return "terminal", {"command": command}, {"output": output, "exit_code": code}


def read(path):
    return "read_file", {"path": path}, {"content": "1|y"}


def turn(me, calls, answer="Here it is.", prompt="Do it", earlier=False):
    me.store([record(at=START, run_id="r", session_id="s", tool_calls=len(calls))])
    session = Session(me.home)
    if earlier:
        session.say(-100, "user", "Look around"), session.say(-90, "assistant", "Looked.")
    session.say(0, "user", prompt)
    for number, call in enumerate(calls, 1):
        session.call(number, f"c{number}", call[2], call[0], **call[1])
    session.say(59, "assistant", answer)


def named(me):
    answer = me.json("failures")["behaviour"]
    assert answer["read"] == 1
    return [found["name"] for found in answer["found"]]


@pytest.mark.parametrize(
    ("calls", "is_named"),
    [
        ([PATCH], True),
        ([shell("ls src", "app.py"), PATCH], True),
        ([("read_file", {"path": "app.py"}, FAILED), PATCH], True),
        ([("patch", {"mode": "patch", "patch": "*** Begin Patch\n*** Update File: a.py\n"}, OK)], True),
        ([shell("ls", "notes.md"), WRITE], True),
        ([read("tests/test_app.py"), PATCH], True),
        ([shell("cat src/app.pyi"), PATCH], True),
        ([read("old/src/app.py"), PATCH], True),
        ([read("app.py"), PATCH], True),
        ([read("./src//app.py"), PATCH], False),
        ([read("../work/src/app.py"), PATCH], False),
        ([read("~/src/app.py"), PATCH], False),
        ([read("old/src/app.py"), shell("cd old"), PATCH], False),
        ([shell("grep -r y .", "a.py:y\napp.py:y"), PATCH], False),
        ([shell("grep -r --color=always y .", "\x1b[35m\x1b[Kapp.py\x1b[m:y"), PATCH], False),
        ([WRITE], False),
        ([shell("ls old", "notes.md"), WRITE], False),
        ([read("/work/src/app.py"), PATCH], False),
        ([("write_file", {"path": "src/app.py"}, OK), PATCH], False),
        ([shell("sed -n 1,9p src/app.py"), PATCH], False),
        ([shell("cat src/*"), PATCH], False),
        ([("search_files", {"pattern": "x ="}, {"matches": [{"path": "src/app.py"}]}), PATCH], False),
        ([("execute_code", {"code": "show_all()"}, OK), PATCH], False),
    ],
)
def test_a_file_that_was_never_read(me, calls, is_named):
    turn(me, calls)
    assert named(me) == ["unread_file"] * is_named


@pytest.mark.parametrize(
    ("calls", "answer", "is_named"),
    [
        ([shell("pytest", code=1)], "All tests pass.", True),
        ([shell("ls")], "I deployed the site.", True),
        ([shell("pytest"), ("write_file", {"path": "a.py"}, OK)], "All tests pass.", True),
        ([], "The backup is done and verified.", True),
        ([(*WRITE[:2], FAILED)], "Done.", True),
        ([shell("pytest"), WRITE], "All tests pass.", False),
        ([shell("pytest", code=1), shell("pytest")], "All tests pass.", False),
        ([(*WRITE[:2], FAILED)], "Done. The write failed, though.", False),
        ([WRITE], "Done. I wrote notes.md.", False),
        ([], "I checked the file name for typos.", False),
        ([], "Done.", False),
    ],
)
def test_a_claim_that_was_not_checked(me, calls, answer, is_named):
    turn(me, calls, answer)
    assert named(me) == ["unchecked_claim"] * is_named


@pytest.mark.parametrize(
    "setting", [{"earlier": True}, {"prompt": "## Script Output\n```\nx = 1\n12 passed\n```\n\nReport on it"}]
)
def test_what_the_agent_was_shown_before_is_not_held_against_it(me, setting):
    turn(me, [PATCH], "All tests pass.", **setting)
    assert named(me) == []


def test_text_is_masked_and_stays_text(me):
    turn(me, [("patch", {"path": f"{KEY} {HOSTILE}"}, OK)])
    markdown = me.text("failures", "--markdown")
    assert "&lt;img src=x" in markdown and r"\[a\]" in markdown
    assert not any(text in markdown for text in (KEY, "<img", "\x1b", "\nnext"))
    assert max(map(len, me.text("failures").splitlines())) <= 80


def test_it_says_when_there_are_no_transcripts_and_still_names_an_overflow(me):
    error = {"source": "ending", "text": "Context length exceeded: 140,000 tokens.", "count": 1}
    me.store([record(), record(errors=[error], **ended())])
    answer = me.json("failures")["behaviour"]
    assert (answer["read"], answer["unavailable"], answer["found"][0]["name"]) == (0, 2, "out_of_context")
    assert "Transcripts are not available: cannot read" in me.text("failures", "--markdown")
    turn(me, [PATCH])
    me.configure("hermes_stores: false")
    assert "hermes_stores" in me.json("failures")["behaviour"]["why_unavailable"]


def test_a_busy_job_does_not_use_up_the_limit(me, monkeypatch):
    monkeypatch.setattr(behaviour, "MOST_RUNS", 4)
    turn(me, [PATCH])
    me.store([me.file.read_text().strip(), *(record(60 * n, agent_type="cron:busy") for n in range(1, 20))])
    assert named(me) == ["unread_file"]
    assert me.json("failures")["behaviour"]["unavailable"] == 3


def test_each_iso_week_keeps_its_file(me):
    me.store([record(at=datetime(2025, 12, 30).timestamp(), **ended())])
    for week in ("2025-12-30", "2021-01-03", "2025-W24"):
        printed = me.text("failures", "--week", week, "--markdown", "--save")
    files = {path.name: path.read_text() for path in me.file.parent.glob("*.md")}
    assert sorted(files) == [f"weekly-failure-{week}.md" for week in ("2020-W53", "2025-W24", "2026-W01")]
    assert files["weekly-failure-2025-W24.md"] == printed
    assert "1 ended badly" in files["weekly-failure-2026-W01.md"]
    assert "--week" in me.refused("failures", "--since", "7d", "--save")
    assert "has not begun" in me.refused("failures", "--week", "2099-W01", "--save")
    assert "no filter" in me.refused("failures", "--week", "last", "--type", "cli", "--save")
    assert "W24.default.md" in me.run("failures", "--week", "2025-W24", "-p", "default", "--save").stderr


def test_the_unit_writes_the_latest_report_and_that_of_its_week(me):
    me.store([record(7 * DAY, **ended())])
    home = Home(me.home)
    service = units.unit_files(home, False, tasks.failures_task(home))["hermes-eval-failures.service"]
    command = service.partition("\nExecStart=")[2].partition("\n")[0]
    subprocess.run(shlex.split(command.replace("$$", "$")), check=True)
    [kept] = me.file.parent.glob("weekly-failure-*.md")
    assert kept.read_text() == (me.file.parent / "failures.md").read_text() != ""


def test_with_real_hermes(hermes):
    hermes.configure(compression={"protect_last_n": 2, "protect_first_n": 1, "target_ratio": 0.1})
    path = str(hermes.write("app.py", "x = 1\n"))

    def patch(old, new):
        return use(Call("patch", {"path": path, "old_string": old, "new_string": new}))

    hermes.model.script("blind", patch("x = 1", "x = 2"), Reply("I fixed app.py. All tests pass."))
    hermes.chat("[[blind]] Fix it")
    check = use(Call("terminal", {"command": "grep 3 app.py"}))
    hermes.model.script(
        "good", use(Call("read_file", {"path": path})), patch("2", "3"), check, Reply("I fixed app.py.")
    )
    hermes.chat("[[good]] Fix it")
    pages = [Call("read_file", {"path": str(hermes.write(f"{n}.txt", f"page {n}\n" * 600))}) for n in range(7)]
    reads = [*map(use, pages[:5]), use(pages[5], prompt_tokens=120_000), use(pages[6], prompt_tokens=9000)]
    hermes.model.script("book", *reads, Reply("Read it all.", prompt_tokens=9100))
    hermes.chat("[[book]] Read the book")

    me = Operator(hermes.home)
    me.run("collect", "--tz", "UTC")
    book, _, blind = (run["run_id"] for run in me.json("runs"))
    before = fingerprints(hermes.home)
    answer = me.json("failures")["behaviour"]
    found = {one["name"]: [example["run_id"] for example in one["examples"]] for one in answer["found"]}
    assert answer["read"] == 3
    assert found == {"unread_file": [blind], "unchecked_claim": [blind], "out_of_context": [book]}
    assert fingerprints(hermes.home) == before
