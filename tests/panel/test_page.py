"""The panel as a file in Chromium: its first screen, its sheets and its compact form."""

import time
from datetime import datetime

import pytest

from tests.answers.stores import DAY, HOSTILE, HOUR, NOW, REGRESSED, TOOL_ERRORS, ended, record, stamp, write
from tests.grading.test_in_answers import MARKUP as CALL_AS_TEXT
from tests.grading.test_in_answers import Farm
from tests.support.logs import Log
from tests.support.stores import Cron, Kanban, State

from .homes import LONG_NAME, PRICES, three_healthy_jobs

SHEET = "dialog[open]"


@pytest.fixture
def view(browser, tmp_path):
    """Write a panel and open it. Any request for something else, error or dialog fails the test."""
    surprises, contexts = [], []

    def open_panel(operator, *args, size=(1200, 800), scheme="light", hours_later=0):
        file = tmp_path / "panel.html"
        operator.run("panel", "--out", file, *args)
        viewport = dict(zip(("width", "height"), size, strict=True))
        contexts.append(browser.new_context(viewport=viewport, color_scheme=scheme, offline=True))
        page = contexts[-1].new_page()
        page.clock.set_fixed_time(time.time() + hours_later * HOUR)
        page.on("request", lambda request: request.url == file.as_uri() or surprises.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: surprises.append(str(what)))
        page.goto(file.as_uri())
        return page

    yield open_panel
    for context in contexts:
        context.close()
    assert surprises == []


def overflow(page):
    return page.evaluate(
        "(e => [e.scrollWidth > e.clientWidth, e.scrollHeight > e.clientHeight])(document.documentElement)"
    )


def open_attempt(page, opener):
    """Click on what opens a sheet, and return the text of the attempt that stands open on it."""
    page.locator(opener).first.click()
    return page.inner_text(f"{SHEET} .run[open]")


def test_the_top_says_what_is_wrong_with_which_job_and_since_when(view, demo):
    page = view(demo)
    assert page.inner_text("h1").endswith("jobs need attention")
    rows, problems = page.locator(".problems li").all_inner_texts(), demo.json("check", code=1)["problems"]
    assert {"missing", "ended_badly", "gate", "blocked"} <= {problem["kind"] for problem in problems}
    for row, problem in zip(rows, problems, strict=True):
        assert problem["name"].removeprefix("cron:").split()[-1] in row and "cron:" not in row
        assert problem["detail"] in row
        assert row.endswith(problem["since"][11:16])
    assert page.locator(".now").bounding_box()["height"] < page.viewport_size["height"]


def test_the_figures_are_those_of_the_report(view, demo):
    page, report = view(demo), demo.json("report")
    total = report["total"]
    for figure in (str(total["runs"]), f"{total['ended_badly']} runs", f"{total['cost']:.2f}"):
        assert figure in page.text_content(".totals")
    for row in report["agent_types"]:
        name = row["agent_type"].removeprefix("cron:").replace("kanban", "All cards")
        sheet = page.locator("dialog:has(.chart .changed)", has=page.locator("h2 b", has_text=name))
        assert "{median:,.0f} p90 {p90:,.0f}".format(**row["metrics"]["input_tokens"]) in sheet.text_content()
    folded = page.text_content(".folds")
    for words in ("Longer SOUL", "HTTP 503", "qwen3-30b", "enforce", "observe", "terminal 5×", "87.5%"):
        assert words in folded
    assert "model:" not in folded  # the example's chats and cards use two models by turns


def test_with_no_runs_it_says_how_to_get_some(view, me):
    assert "Run hermes-eval setup to score the logs" in view(me).inner_text(".verdict")


def test_it_names_the_chosen_profiles_and_shows_their_policies_alone(view, me):
    me.store([record(profile=name) for name in "abc"])
    for name in "abc":
        write(me.home / "profiles" / name / "tool-policy" / "policy.yaml", ["mode: observe"])
    page = view(me, "-p", "a", "-p", "b")
    assert page.text_content(".brand span") == "a, b"
    assert page.locator(".mode").count() == 2


def test_three_healthy_jobs_fit_two_phone_screens(view, me):
    me.store(three_healthy_jobs(me.home))
    me.configure(PRICES)
    page = view(me, size=(320, 568))
    assert page.inner_text("h1") == "All jobs are well"
    assert page.evaluate("document.documentElement.scrollHeight") <= 2 * 568
    assert page.locator("#jobs tr", has_text="digest").locator("i").count() == 14


def test_what_is_empty_or_not_measured_is_left_out(view, me):
    me.store([record()])
    page = view(me)
    assert page.locator(".fold summary b").all_inner_texts() == ["Totals"]
    assert "Cost" not in page.text_content("body")


def test_a_tool_error_that_the_agent_got_past_leaves_its_job_ok(view, me):
    me.store([record(agent_type="cron:digest", **TOOL_ERRORS)])
    page = view(me)
    assert page.locator("main .warn, main .bad, .lines").count() == 0
    assert "The agent went on after" in open_attempt(page, "#jobs a")


def test_it_shows_when_it_has_gone_stale(view, demo):
    assert "Stale" not in view(demo, hours_later=0.5).inner_text("main")
    assert "Stale: last updated 3 hours ago" in view(demo, hours_later=3).inner_text("main")
    assert "Stale" not in view(demo, "--stale-after", "1d", hours_later=3).inner_text("main")


def test_light_and_dark(view, demo):
    def brightness(page, part):
        return int(page.evaluate(f"getComputedStyle(document.body).{part}")[4:].split(",")[0])

    light, dark = view(demo), view(demo, scheme="dark")
    assert brightness(light, "color") < 60 < 200 < brightness(light, "backgroundColor")
    assert brightness(dark, "backgroundColor") < 60 < 200 < brightness(dark, "color")


@pytest.mark.parametrize("width", [320, 900])
def test_nothing_sticks_out(view, demo, width):
    assert overflow(view(demo, size=(width, 700)))[0] is False


@pytest.mark.parametrize(("jobs", "hours_later"), [(1, 0), (3, 0), (3, 5), (9, 5)])
def test_compact_shows_state_cause_and_the_end_of_a_name_in_a_small_frame(view, me, jobs, hours_later):
    me.store([record(agent_type=f"{LONG_NAME}{index}", **ended("error", "disk_full")) for index in range(jobs)])
    page = view(me, "--compact", size=(320, 180), hours_later=hours_later)
    assert overflow(page) == [False, False]
    assert page.inner_text("h1").startswith("Stale") == bool(hours_later)
    for selector, words in ((".badge", "Ended badly"), (".who :last-child", "them to 0"), ("small", "disk_full")):
        part = page.locator(f".problems {selector}").first
        assert part.inner_text().endswith(words)
        assert part.evaluate("e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth")


def test_a_policy_log_that_cannot_be_read_is_named(view, me):
    me.store([record()])
    log = me.home / "tool-policy" / "decisions.jsonl"
    log.parent.mkdir()
    log.symlink_to(log)
    assert "policy of profile default cannot be read" in view(me).inner_text("main")


def test_names_stay_text(view, me):
    name = "</title></style></script>" + HOSTILE + "x" * 500
    named = {"agent_type": name, "profile": name, "run_id": None, "tools": {name: 1}}
    me.store([record(models=[name], **named, **ended("error", name)), record(**named | TOOL_ERRORS)])
    me.configure("currency: '<b id=x>'\nprices: {local: {input: 1, output: 1}}")
    me.run("mark", name, "--at", "1h")
    write(me.home / "tool-policy" / "decisions.jsonl", [{"mode": name, "tool": name, "decision": "deny"}])
    write(me.home / "eval" / "suites.jsonl", [{"ts": stamp(NOW), "name": name, "model": name, "pass_rate": 1}])
    page = view(me, "--agent-type", name, size=(375, 700))
    assert page.locator("img, a:not([href^='#']), #x").count() == 0
    page = view(me, size=(375, 700))
    assert page.locator("img, a:not([href^='#']), #x").count() == 0
    assert page.text_content("body").count('<img src=x onerror="alert(1)">') >= 10
    assert overflow(page)[0] is False
    assert '<img src=x onerror="alert(1)">' in open_attempt(page, ".problems a")
    assert page.locator(SHEET).evaluate("sheet => sheet.scrollWidth <= sheet.clientWidth")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_one_click_leads_from_the_headline_to_a_cause_and_its_timeline(view, demo, scheme, width):
    page = view(demo, scheme=scheme, size=(width, 700))
    text = open_attempt(page, ".problems a:has-text('inbox-triage')")
    shown = demo.json("show", text.split()[-1])
    assert "Provider error: HTTP 503" in text
    assert shown["why"][0]["text"] in text
    assert page.locator(f"{SHEET} .run[open] .steps p").count() == len(shown["timeline"]) > 0
    assert page.locator(SHEET).bounding_box()["width"] <= width


def test_without_scripts_every_row_shows_and_a_sheet_opens(browser, me, tmp_path):
    me.store([record(agent_type=f"job {number}", **ended("error", "disk_full")) for number in range(20)])
    me.run("panel", "--out", tmp_path / "panel.html")
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.goto((tmp_path / "panel.html").as_uri())
    assert page.locator("#jobs tbody tr:visible").count() == 20
    page.locator(".problems a").first.click()
    assert "disk_full" in page.inner_text("dialog:visible")
    page.click(".close:visible")
    assert page.locator("dialog:visible").count() == 0
    page.close()


def test_an_attempt_shows_its_finding_and_its_checks(view, tmp_path):
    farm = Farm(tmp_path / "home")
    farm.fire(2 * HOUR)
    farm.fire(HOUR / 2, CALL_AS_TEXT, calls=())
    page = view(farm)
    text = open_attempt(page, ".problems a")
    assert "Failed (call as text)" in text and text.lower().count("wrote a tool call as text") == 1
    assert "checks passed" in page.text_content(f"{SHEET} .run:not([open])")


def test_an_answer_that_could_not_be_read_is_said_to_be_not_checked(view, tmp_path):
    farm = Farm(tmp_path / "home")
    farm.fire(HOUR / 2)
    with farm.state.open() as connection:
        connection.execute("DELETE FROM messages")
    page = view(farm)
    assert "answer not checked" in page.inner_text("#jobs")
    assert "Not checked" in open_attempt(page, "#jobs a")


def test_a_failure_is_listed_even_after_many_good_runs(view, me):
    me.store([record(5 * HOUR, **ended("error", "disk_full")), *(record(HOUR + minute * 60) for minute in range(50))])
    assert "disk_full" in open_attempt(view(me), ".problems a")


def test_a_script_and_a_card_open_to_their_own_attempts(view, me):
    cron, board = Cron(me.home), Kanban(me.home)
    cron.job("j1", "backup", no_agent=True)
    cron.fire("j1", NOW - HOUR, error="Script exited with code 3\nstderr:\nlogin with password=hunter2hunter2 failed")
    board.card("t_00000001", "Fix the docs", "ready")
    board.attempt("t_00000001", NOW - HOUR, "spawn_failed", error="no such profile")
    me.store([record()])
    page = view(me)
    assert "exited with code 3" in open_attempt(page, "#jobs a:has-text('backup')")
    assert "hunter2" not in page.content()
    assert "no such profile" in open_attempt(view(me), "#jobs a:has-text('Fix the docs')")


def test_a_long_timeline_keeps_its_error_and_says_what_it_leaves_out(view, me):
    log = Log(str(datetime.fromtimestamp(NOW - HOUR))).start("s1", "a private request")
    for number in range(60):
        log.reply("s1").tool("s1")
        if number == 30:
            log.tool_error("s1", '{"error": "disk full"}')
    write(me.home / "logs" / "agent.log", log.end("s1").lines)
    State(me.home).message("s1", NOW - HOUR + 1, "user", "a private request")
    me.configure("tool_errors_allowed: 0")
    me.run("collect")
    page = view(me)
    text = open_attempt(page, ".problems a")
    assert "Failed: terminal disk full" in text and "more steps" in text and "End: text_response" in text
    assert "a private request" not in page.content()


def test_a_change_is_shown_for_its_job_and_is_the_lead_of_a_regression(view, me):
    old = [record(day * DAY, agent_type=name, platform="cron") for day in range(3, 9) for name in ("changed", "same")]
    me.store(
        [
            *old,
            record(2 * DAY, agent_type="changed", platform="cron", models=["big"]),
            record(agent_type="changed", platform="cron", models=["big"], input_tokens=90_000, **REGRESSED),
        ]
    )
    page = view(me)
    assert page.locator("dialog:has(.change) h2").all_text_contents() == ["changed"]
    assert "Not enough data" in page.text_content(".change")
    lead = "A lead, not proof: the nearest change before it is model: local → big"
    assert lead in page.inner_text(".problems")
    assert lead in open_attempt(page, ".problems a:has-text('changed')")
    me.run("mark", "a bigger model", "--at", "50h")
    assert view(me).locator(".change li").all_text_contents() == ["A bigger model", "Model: local → big"]


def test_a_muted_problem_shows_as_muted(view, me):
    me.store([record(agent_type=name, **ended()) for name in ("loud", "quiet")])
    me.run("mute", "quiet", "--for", "3d")
    for page in (view(me), view(me, "--compact")):
        assert page.inner_text("h1") == "2 jobs need attention"
        assert page.locator(".problems li:has-text('muted') .who").all_inner_texts() == ["quiet"]
    assert "muted until" in me.text("dashboard", "page")
