"""What the panel says and how large it gets, read from its HTML."""

import os
import re
from datetime import datetime

import pytest

from tests.answers.stores import DAY, HOUR, NOW, REGRESSED, TOOL_ERRORS, ended, record, write
from tests.support.stores import Cron, Kanban

from .homes import PRICES, cron_run


def panel(me):
    return me.text("panel", "--out", "-")


def headline(page):
    return re.search("<h1>(.*)</h1>", page)[1]


@pytest.mark.parametrize(
    ("runs", "expected"),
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
def test_the_state_is_in_words(me, runs, expected):
    me.store(runs)
    assert headline(panel(me)) == expected


def test_good_script_jobs_do_not_hide_a_collector_that_never_ran(me):
    cron = Cron(me.home)
    cron.job("j1", "backup", no_agent=True)
    cron.fire("j1", NOW - 600)
    assert headline(panel(me)) == "The collector needs attention"


def test_a_tab_is_of_one_profile_and_names_another_that_fails(me):
    theirs = record(profile="docs", agent_type="sync", **ended())
    me.store([record(agent_type="digest"), theirs])
    ours = me.text("dashboard", "page")
    assert headline(ours) == "Profile docs needs attention" and 'href="?profile=docs"' in ours
    assert "digest" not in me.text("dashboard", "page", "-p", "docs")
    assert "No transcript" in me.text("dashboard", "page", "-p", "default", "--run", theirs["run_id"])
    assert "No profile fits 'dogs'" in me.refused("dashboard", "page", "-p", "dogs")
    assert "have no 'firing j1 7'" in me.refused("dashboard", "page", "--run", "firing j1 7")
    me.store([record(agent_type="digest"), record(profile="docs")])
    assert headline(me.text("dashboard", "page")) == "All jobs are well"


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


def test_among_very_many_runs_a_change_has_its_exact_time(me):
    first = NOW - 9 * DAY
    me.store(
        record(at=first + minute * 60, agent_type="cron:a", models=["old" if minute < 7001 else "new"])
        for minute in range(12_000)
    )
    changed = datetime.fromtimestamp(first + 7001 * 60)
    assert f"{changed:%-d %b %H:%M} · model: old → new" in panel(me)


@pytest.mark.parametrize("agent_type", ["cli", "cron:a"])
@pytest.mark.parametrize(
    ("models", "change"),
    [("ab" * 30, None), ("aaaaaab" * 6, None), ("aabbb" * 8, None), ("a" * 20 + "bbb", "a → b"), ("aaabbbaa", "b → a")],
)
def test_models_that_take_turns_are_no_change(me, agent_type, models, change):
    me.store(record(at=NOW - 3 * DAY + n * HOUR, agent_type=agent_type, models=[one]) for n, one in enumerate(models))
    assert re.findall("<li>Model: (.*?)</li>", panel(me)) == ([change] if change else [])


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
    assert len(me.text("panel", "--out", "-").encode()) < 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize("filler", [" of the weekly figures", '"' * 900, "語" * 900], ids=["usual", "quotes", "wide"])
def test_200_jobs_and_the_1000_latest_cards_take_under_a_megabyte(me, filler):
    cron, board, runs = Cron(me.home), Kanban(me.home), []
    me.configure(PRICES)
    for number in range(200):
        name = f"job {filler} {number}"
        cron.job(f"j{number}", name)
        result = ended("error", filler) if number % 10 == 0 else {}
        runs += [cron_run(day * DAY + HOUR, f"j{number}", name, **result) for day in range(14)]
    cards = [
        {"id": f"t_{n:08x}", "title": f"card {filler} {n}", "status": "done", "created_at": 1} for n in range(1200)
    ]
    board.insert("tasks", *cards)
    me.store(runs + [record(HOUR + n, agent_type="kanban", card_id=card["id"]) for n, card in enumerate(cards)])
    me.run("mark", "a change to all", "--at", "7d")
    page = panel(me)
    assert len(page.encode()) < 1_000_000
    rows = page.partition("<tbody>")[2].partition("</tbody>")[0].split("<tr>")[1:]
    assert [int(re.search(r"(\d+)(</a>)? <small>", row)[1]) for row in rows[200:]] == list(range(1000))
    assert "and 200 more" in page
    assert all("<a " in row for row in rows[:200])
    assert set(re.findall(r'<a href="#(\w+)"', page)) <= set(re.findall(r'<dialog id="(\w+)"', page))
