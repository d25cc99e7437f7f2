import os
import time

import pytest

from .stores import DAY, HOSTILE, HOUR, NOW, REGRESSED, TOOL_ERRORS, ended, record, stamp, write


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


def test_the_top_says_what_is_wrong_with_which_job_and_since_when(view, demo):
    page = view(demo)
    assert page.inner_text("h1").endswith("jobs need attention")
    rows, problems = page.locator(".problems li").all_inner_texts(), demo.json("check", code=1)["problems"]
    assert {"missing", "ended_badly", "tool_errors"} <= {problem["kind"] for problem in problems}
    for row, problem in zip(rows, problems, strict=True):
        assert problem["agent_type"] in row
        assert problem["detail"] in row
        assert row.endswith(problem["since"][11:16])
    assert page.locator(".now").bounding_box()["height"] < 600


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
        "terminal 9×",
        "87.5%",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("runs", "headline"),
    [
        ([], "No runs yet"),
        ([record()], "All jobs are well"),
        ([record(3 * DAY)], "No runs in the last 24 hours"),
        ([record(**TOOL_ERRORS)], "1 job finished with tool errors"),
        ([record(**REGRESSED)], "1 job needs attention"),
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
