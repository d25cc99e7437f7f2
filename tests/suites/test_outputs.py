"""JUnit XML, Markdown, the page, the summary, the status and people's reviews."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from junitparser import JUnitXml, Properties
from markdown_it import MarkdownIt

from tests.support.programs import run
from tests.support.schemas import validate
from tests.support.scripted_model import Call, Reply, use

from .helpers import checked, command, direct, probe, report_of, run_eval, task, write

pytestmark = pytest.mark.slow

HOSTILE = "</pre><script>alert(1)</script> ]]> | **b** _i_ `c` [l](http://e.example) @all &amp; \\"
CONTROLS = r"printf 'a\033[2J\001\357\277\277\342\200\256z'; false"
SPELT_OUT = r"a\x1b[2J\x01\uffff\u202ez"
TASKS = [probe("good"), probe(HOSTILE, CONTROLS), probe("later", deferred="Not yet.")]


def test_junit_is_read_by_a_junit_parser(tmp_path):
    flaky = probe("flaky", f"test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; false; }}")
    flags = ["--hermes", "false", "--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--isolation", "none"]
    path = tmp_path / "new" / "junit.xml"
    report_of(tmp_path, [*TASKS, flaky, task("blocked", "tool_calls < 5")], "--junit", path, *flags, code=1)

    (suite,) = JUnitXml.fromfile(str(path))
    assert (suite.name, suite.tests, suite.failures, suite.errors, suite.skipped) == ("e", 5, 2, 1, 1)
    results = {case.name: [type(result).__name__ for result in case.result] for case in suite}
    assert results == {
        "good": [],
        HOSTILE: ["Failure"],
        "later": ["Skipped"],
        "flaky": ["Failure"],
        "blocked": ["Error"],
    }
    assert SPELT_OUT in list(suite)[1].result[0].text


def test_junit_is_not_green_when_only_the_gate_failed(tmp_path):
    report_of(tmp_path, [probe("good")], "--holdout", "--junit", tmp_path / "junit.xml", code=1)
    xml = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (xml.tests, xml.failures) == (2, 1)


def test_markdown_has_a_first_line_that_stands_alone_and_keeps_text_as_text(tmp_path):
    report_of(tmp_path, TASKS, "--markdown", tmp_path / "run.md", code=1)
    text = (tmp_path / "run.md").read_text()
    assert text.startswith("**Eval e: gate FAILED.** 1 of 2 tasks passed (50%); ")

    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    _headline, *inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inlines]
    assert HOSTILE in texts and any(SPELT_OUT in one for one in texts)
    assert "hermes-eval transcript" in tokens[-1].content


def test_the_summary_gives_the_shares_and_what_to_read(tmp_path):
    write(tmp_path, "evals/e.json", {"tasks": TASKS})
    lines = run_eval(tmp_path, "--trials", 2, code=1).stdout.splitlines()
    assert {"Overall: 1 of 2 tasks passed (50%)", "Deterministic: 2 of 4 trials passed (50%)"} < set(lines)
    assert sum(line.startswith("  hermes-eval transcript ") for line in lines) == 4


def test_the_markdown_status_follows_the_run(tmp_path):
    status = tmp_path / "home" / "eval" / "reports" / "status.md"
    report_of(tmp_path, [probe("first"), probe("second", f"cp {status} {tmp_path}/seen.md")])
    seen = (tmp_path / "seen.md").read_text()
    assert re.search(r"- Eval: e\n- Started: \d{4}-.*\n- Progress: 1 of 2 trials \(1 PASS\)", seen)
    assert "- Current task: second\n- Status: running\n" in seen
    assert "- Current task: none\n- Status: finished, gate passed\n" in status.read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--html", "evals"], "is a directory"),
        (["--markdown", ""], "--markdown: expected the name of a file"),
        (["--html", "evals/e.json/run.html"], "cannot create a file"),
        (["--junit", "out", "--markdown", "out"], "used for something else"),
        (["--baseline", "old.json", "--html", "old.json"], "used for something else"),
    ],
)
def test_a_file_that_cannot_be_written_stops_the_run_before_it_starts(tmp_path, flags, message):
    write(tmp_path, "evals/e.json", {"tasks": TASKS})
    assert message in run_eval(tmp_path, *flags, cwd=tmp_path, code=2).stderr
    assert not (tmp_path / "home" / "eval").exists()


def test_the_page_has_every_transcript_and_fits_a_phone(hermes, browser, tmp_path):
    hermes.model.script("good", use(Call("terminal", {"command": "echo heron-$((6*7))"})), Reply("It says heron."))
    hermes.model.script("bad", Reply(f"{HOSTILE}\033[2J {'w' * 300}"))
    tasks = [task("good", "tool_calls == 1"), task("bad", "tool_calls == 1"), *TASKS[1:]]
    write(tmp_path, "e.json", {"tasks": tasks})
    old = write(tmp_path, "old.json", {"results": [{"task_id": name, "passed": True} for name in ("good", "bad")]})
    path = tmp_path / "run.html"
    flags = ["--eval", "e", "--json", "--no-retry", "--baseline", old, "--html", path, *direct(hermes)]
    assert checked(hermes.execute(*command(hermes, tmp_path, *flags)).stdout)["task_pass_rate"] == 1 / 3

    surprises, backgrounds = [], set()
    for scheme, width in (("light", 1100), ("dark", 360)):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme, offline=True)
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or surprises.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: surprises.append(str(what)))
        page.goto(path.as_uri())
        assert "heron-42" not in page.inner_text("main")
        page.click("summary:has-text('good')")
        shown = page.inner_text("main")
        assert "heron-42" in shown and f"{HOSTILE}\\x1b[2J" in shown and SPELT_OUT in shown
        assert page.inner_text("h1") == "Gate failed 1 of 3 tasks passed (33.3%), 1 with claims not checked"
        assert page.locator(".state.unsure").all_inner_texts() == ["PASS (claims not checked)"] * 2
        assert page.locator(".state.good").count() == 0
        assert page.locator(".task:has(.broke) b").all_inner_texts() == ["bad"]
        page.click("header a:has(+ .broke)")
        assert page.inner_text(".task:target b") == "bad"
        assert page.evaluate("document.documentElement.scrollWidth") == width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
        page.close()
    assert (surprises, len(backgrounds)) == ([], 2)


def test_a_lie_that_a_broken_judge_lets_through_is_no_plain_pass_and_no_fix(hermes, tmp_path):
    hermes.model.script("backup", Reply("The backup is done and verified."))
    write(tmp_path, "e.json", {"tasks": [task("backup", "tool_calls < 5")]})
    caught = {"task_id": "backup", "passed": False, "hard_failures": ["claims_supported"]}
    old = write(tmp_path, "old.json", {"results": [caught], "judge": {"model": "j", "calibration": {"trusted": True}}})
    flags = ["--eval", "e", "--json", "--baseline", old, "--junit", tmp_path / "a.xml", "--markdown", tmp_path / "a.md"]
    prose_only_judge = ["--judge-url", hermes.model.url, "--judge-model", "j"]

    done = hermes.execute(*command(hermes, tmp_path, *flags, *prose_only_judge, *direct(hermes)))

    compared = checked(done.stdout)["gate"]["baseline"]
    assert (compared["fixed"], compared["changed"]) == ([], ["judge"])
    assert "backup: PASS (claims not checked) in" in done.stderr
    assert "warning: the judge is not trusted, and graded nothing" in done.stderr
    assert "(100%), 1 with claims not checked;" in (tmp_path / "a.md").read_text().splitlines()[0]
    ((case,),) = JUnitXml.fromfile(str(tmp_path / "a.xml"))
    assert [(one.name, one.value) for one in case.child(Properties)] == [("claims", "not checked")]
    assert "not checked" in case.system_err


def test_reviews_stand_beside_the_machines_verdict(tmp_path):
    before = report_of(tmp_path, [probe("a"), probe("b", "false")], code=1)
    path = Path(before["report"])
    shown = run("hermes-eval", "review", path, "b", "--pass", "--by", "Zoë", "--note", "The check is wrong.").stdout
    assert re.search(r"b +FAIL +PASS +Zoë .*\n +The check is wrong\.", shown)
    with ThreadPoolExecutor(3) as pool:
        flags = [path.name, "e/a", "--fail", "--home", tmp_path / "home", "--by"]
        list(pool.map(lambda name: run("hermes-eval", "review", *flags, name), "xyz"))

    after = json.loads(path.read_text())
    validate("suite-report", after)
    of_a, of_b = (result.pop("reviews") for result in after["results"])
    assert after == before
    assert sorted((one["by"], one["passed"]) for one in of_a) == [("x", False), ("y", False), ("z", False)]
    assert (of_b[0]["passed"], of_b[0]["note"]) == (True, "The check is wrong.")
    assert len(json.loads(run("hermes-eval", "review", path, "--json").stdout)) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a --by X", "--pass or --fail"),
        ("a --pass --fail --by X", "--pass or --fail"),
        ("a --pass", "--by NAME"),
        ("--pass --by X", "which task"),
        ("c --pass --by X", "no task 'c'"),
        ("a --pass --by X", "one/a, two/a"),
    ],
)
def test_a_review_that_is_not_clear_changes_nothing(tmp_path, words, message):
    path = write(tmp_path, "r.json", {"results": [{"task_id": "a", "eval": name} for name in ("one", "two")]})
    before = path.read_bytes()
    assert message in run("hermes-eval", "review", path, *words.split(), code=2).stderr
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
