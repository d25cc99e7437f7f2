import itertools
import os
import time
from datetime import datetime

import pytest

from tests.support.logs import Log
from tests.support.stores import Cron, Kanban, State

from .stores import DAY, HOSTILE, HOUR, NOW, REGRESSED, TOOL_ERRORS, ended, record, stamp, write

SHEET = ":popover-open"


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


def open_run(page, opener, result="Ended badly"):
    """Two clicks: on what opens a sheet, and on its first run with this result. Returns the run's text."""
    page.locator(opener).first.click()
    page.locator(f"{SHEET} summary", has_text=result).first.click()
    return page.inner_text(f"{SHEET} details[open]")


def test_the_top_says_what_is_wrong_with_which_job_and_since_when(view, demo):
    page = view(demo)
    assert page.inner_text("h1").endswith("jobs need attention")
    rows, problems = page.locator(".problems li").all_inner_texts(), demo.json("check", code=1)["problems"]
    assert {"missing", "ended_badly", "gate", "blocked"} <= {problem["kind"] for problem in problems}
    for row, problem in zip(rows, problems, strict=True):
        assert problem["name"] in row
        assert problem["detail"] in row
        assert row.endswith(problem["since"][11:16])
    assert page.locator(".now").bounding_box()["height"] < page.viewport_size["height"]


def test_the_figures_are_those_of_the_report(view, demo):
    page, report = view(demo), demo.json("report")
    totals = page.inner_text(".totals")
    for figure in (
        str(report["total"]["runs"]),
        f"{report['total']['ended_badly']} runs",
        f"{report['total']['cost']:.2f}",
    ):
        assert figure in totals
    for row in report["agent_types"]:
        card = page.locator("article", has=page.get_by_text(row["agent_type"], exact=True))
        assert "{median:,.0f} p90 {p90:,.0f}".format(**row["metrics"]["input_tokens"]) in card.inner_text()
        assert card.locator(".mark").count() == 1
    text = page.inner_text("main")
    for words in (
        "Longer SOUL",
        "HTTP 503",
        "qwen3-30b",
        "claude-sonnet-4",
        "enforce",
        "observe",
        "terminal 5×",
        "87.5%",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("runs", "headline"),
    [
        ([], "No runs yet"),
        ([record()], "All jobs are well"),
        ([record(3 * DAY)], "No runs in the last 24 hours"),
        ([record(**TOOL_ERRORS)], "All jobs are well"),
        ([record(**REGRESSED)], "All jobs are well"),
        ([record(platform="cron", input_tokens=90_000, **REGRESSED)], "1 job needs attention"),
        ([record(), record(3 * DAY, agent_type="cron:weekly", **ended())], "1 job needs attention"),
        ([record(3 * DAY, agent_type="renamed", platform="cron", **ended())], "1 job needs attention"),
    ],
)
def test_the_state_is_in_words(view, me, runs, headline):
    me.store(runs)
    assert view(me).inner_text("h1") == headline


def test_with_no_runs_it_says_how_to_get_some(view, me):
    assert "Run hermes-eval collect to score the logs" in view(me).inner_text(".verdict")


def test_it_names_the_chosen_profiles_and_shows_their_policies_alone(view, me):
    me.store([record(profile=name) for name in "abc"])
    for name in "abc":
        write(me.home / "profiles" / name / "tool-policy" / "policy.yaml", ["mode: observe"])
    page = view(me, "-p", "a", "-p", "b")
    assert page.text_content(".brand span") == "a, b"
    assert page.locator(".mode").count() == 2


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


@pytest.mark.parametrize("width", [320, 375, 768, 900])
def test_nothing_sticks_out(view, demo, width):
    assert overflow(view(demo, size=(width, 700)))[0] is False


@pytest.mark.parametrize("hours_later", [0, 5])
@pytest.mark.parametrize("jobs", [1, 3, 9])
def test_compact_fits_a_small_frame(view, me, jobs, hours_later):
    me.store([record(agent_type=f"job {index} " * 20, **ended()) for index in range(jobs)])
    page = view(me, "--compact", size=(320, 180), hours_later=hours_later)
    assert overflow(page) == [False, False]
    assert "job 0" in page.inner_text(".problems")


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
    assert page.locator("img, a, #x").count() == 0
    page = view(me, size=(375, 700))
    assert page.locator("img, a, #x").count() == 0
    assert page.inner_text("main").count('<img src=x onerror="alert(1)">') >= 10
    assert overflow(page)[0] is False
    assert '<img src=x onerror="alert(1)">' in open_run(page, ".problems button")
    assert page.locator(SHEET).evaluate("sheet => sheet.scrollWidth <= sheet.clientWidth")


def test_it_stays_small_with_many_jobs_and_long_names(me):
    flags = [{}, ended("error", "<" * 900), TOOL_ERRORS]
    me.store(
        record(
            day * DAY + 60,
            agent_type=f"{job} " + "<" * 900,
            models=[f"m{day % 3}" + '"' * 900],
            **flags[(day + kind) % 3],
        )
        for job in range(300)
        for day in range(28 if job < 30 else 1)
        for kind in range(3)
    )
    for day in range(9):
        me.run("mark", "<" * 900, "--at", f"{day}d")
    assert len(me.text("panel", "--out", "-").encode()) < 500_000


def test_the_collector_refreshes_it_once_turned_on(me):
    file = me.home / "eval" / "panel.html"
    write(me.home / "logs" / "agent.log", [])
    me.store([record(agent_type="nightly")])
    me.run("collect")
    assert not file.exists()
    me.configure("panel: full")
    me.run("collect")
    assert "nightly" in file.read_text()
    file.write_text("old")
    file.chmod(0o644)
    os.utime(file, (NOW - HOUR,) * 2)
    me.run("collect")
    assert "nightly" in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_two_clicks_lead_from_the_headline_to_a_cause_and_its_timeline(view, demo, scheme, width):
    page = view(demo, scheme=scheme, size=(width, 700))
    text = open_run(page, ".problems button:has-text('inbox-triage')")
    shown = demo.json("show", text.split()[-1])
    assert "Provider error: HTTP 503" in text
    assert shown["why"][0]["text"] in text
    assert page.locator(f"{SHEET} details[open] .steps p").count() == len(shown["timeline"]) > 0
    assert page.locator(SHEET).bounding_box()["width"] <= width


def test_the_keyboard_gets_there_and_back(view, me):
    me.store([record(**ended("error", "disk_full"))])
    page = view(me)
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "disk_full" in page.inner_text(f"{SHEET} details[open]")
    page.keyboard.press("Escape")
    assert page.locator(SHEET).count() == 0
    assert page.locator(".problems button:focus").count() == 1


def test_a_failure_is_listed_even_after_many_good_runs(view, me):
    me.store([record(5 * HOUR, **ended("error", "disk_full")), *(record(HOUR + minute * 60) for minute in range(50))])
    assert "disk_full" in open_run(view(me), ".problems button")


def test_a_job_a_card_and_a_recent_failure_open_to_their_own_runs(view, me):
    cron, board = Cron(me.home), Kanban(me.home)
    cron.job("j1", "backup", no_agent=True)
    cron.fire("j1", NOW - HOUR, error="Script exited with code 3")
    board.card("t_00000001", "Fix the docs", "ready")
    board.attempt("t_00000001", NOW - HOUR, "spawn_failed", error="no such profile")
    me.store([record(9 * DAY, **ended("error", "disk_full")), record(degraded=True, degraded_reasons=["cut_short"])])
    assert "exited with code 3" in open_run(view(me), "td button:has-text('backup')")
    assert "no such profile" in open_run(view(me), "td button:has-text('Fix the docs')")
    assert "disk_full" in open_run(view(me), ".failures button:has-text('cli')")
    assert "truncated" in open_run(view(me), "article button:has-text('cli')", "Degraded")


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
    text = open_run(page, ".problems button", "Tool errors")
    assert "Failed: terminal disk full" in text and "more steps" in text and "End: text_response" in text
    assert "a private request" not in page.content()


@pytest.mark.parametrize("period", [(), ("--since", "120d")])
def test_last_week_s_median_stands_beside_the_long_one(view, me, period):
    me.store(record(day * DAY + 60, input_tokens=30_000 if day < 7 else 10_000) for day in range(100))
    medians = view(me, *period).locator(".usage div").first.locator("dd").all_inner_texts()
    assert [text.split()[0] for text in medians] == ["10,000", "30,000"]


def test_a_change_shows_on_its_job_s_chart_and_is_the_lead_of_a_regression(view, me):
    old = [record(day * DAY, agent_type=name, platform="cron") for day in range(3, 9) for name in ("changed", "same")]
    me.store(
        [
            *old,
            record(2 * DAY, agent_type="changed", platform="cron", models=["big"]),
            record(agent_type="changed", platform="cron", models=["big"], input_tokens=90_000, **REGRESSED),
        ]
    )
    page = view(me)
    assert "Unmarked: model: local → big" in page.inner_text(".legend")
    assert page.locator("article:has(.change) h3").all_inner_texts() == ["changed"]
    lead = "A lead, not proof: the nearest change before it is model: local → big"
    assert lead in page.inner_text(".problems")
    assert lead in open_run(page, ".problems button:has-text('changed')", "Regressed")
    me.run("mark", "a bigger model", "--at", "50h")
    assert view(me).locator(".change").count() == 0


def test_labels_that_are_close_in_time_do_not_hide_each_other(view, me):
    me.store([record(9 * DAY), *(record(DAY - minute * 60, models=[f"m{minute}"]) for minute in range(4))])
    for minutes in (7000, 7001):
        me.run("mark", f"edit {minutes}", "--at", f"{minutes}m")
    page = view(me)
    for labels, number in ((".chart .change rect", 3), (".chart .mark circle", 2)):
        tops = sorted(label.bounding_box()["y"] for label in page.locator(labels).all())
        assert len(tops) == number and all(lower - upper >= 14 for upper, lower in itertools.pairwise(tops))


def test_among_very_many_runs_a_change_has_its_exact_time(view, me):
    first = NOW - 9 * DAY
    me.store(
        record(at=first + minute * 60, agent_type="cron:a", models=["old" if minute < 7001 else "new"])
        for minute in range(12_000)
    )
    changed = datetime.fromtimestamp(first + 7001 * 60)
    assert f"model: old → new {changed:%-d %b %H:%M}" in view(me).inner_text(".legend")


def test_models_that_have_long_taken_turns_are_no_change(view, me):
    me.store(record(day * DAY, models=["ab"[day % 2]]) for day in range(1, 60))
    assert view(me).locator(".change").count() == 0


@pytest.mark.parametrize("filler", ["x", '"'])
def test_with_200_jobs_and_5000_cards_it_is_under_a_megabyte_and_each_job_opens(view, me, filler):
    cron, board, long = Cron(me.home), Kanban(me.home), filler * 900
    runs = []
    for number in range(200):
        cron.job(f"j{number}", f"job {number} {long}")
        job = {"agent_type": f"cron:job {number} {long}", "job_id": f"j{number}", "platform": "cron"}
        runs += [record(day * DAY + HOUR, **job, **ended("error", long)) for day in range(28 if number < 20 else 5)]
    card = {"title": long, "status": "done", "created_at": 1}
    board.insert("tasks", *({"id": f"t_{number:08x}", **card} for number in range(5000)))
    me.store(runs + [record(agent_type="kanban", card_id=f"t_{number:08x}") for number in range(5000)])
    assert len(me.text("panel", "--out", "-").encode()) < 1_000_000
    page = view(me)
    assert "Ended with an error" in open_run(page, ".problems button")
    page.keyboard.press("Escape")
    page.click(".fold summary")
    page.locator(".fold button").last.click()
    assert page.inner_text(f"{SHEET} h2").startswith(("job 99", "cron:job 99"))
    assert page.locator(f"{SHEET} details").count() > 0


def test_a_muted_problem_shows_as_muted(view, me):
    me.store([record(agent_type=name, **ended()) for name in ("loud", "quiet")])
    me.run("mute", "quiet", "--for", "3d")
    for page in (view(me), view(me, "--compact")):
        assert page.inner_text("h1") == "2 jobs need attention"
        assert page.locator(".problems li:has-text('muted') .who").all_inner_texts() == ["quiet"]
    assert "muted until" in me.text("dashboard", "page")


def test_good_script_jobs_do_not_hide_a_collector_that_never_ran(view, me):
    cron = Cron(me.home)
    cron.job("j1", "backup", no_agent=True)
    cron.fire("j1", NOW - 600)
    assert view(me).inner_text("h1") == "The collector needs attention"
