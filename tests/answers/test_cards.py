"""What `runs`, `show` and `failures` take from Hermes' cron and kanban stores."""

import pytest

from tests.support.stores import Cron, Kanban

from .stores import HOUR, NOW, ended, record


@pytest.fixture
def board(me):
    board = Kanban(me.home)
    board.card("t_a1", "Fix the login, token=hunter2", "blocked")
    board.card("t_b2", "Write the changelog", "done")
    runs = [("first", "t_a1", ended()), ("second", "t_a1", ended()), ("other", "t_b2", {}), ("gone", "t_c3", ended())]
    me.store(
        record((9 - index) * HOUR, run_id=run_id, agent_type="kanban", card_id=card_id, **result)
        for index, (run_id, card_id, result) in enumerate(runs)
    )
    return board


def test_a_card_has_its_id_and_masked_title(me, board):
    title = "Fix the login, token= <secret>"
    for command in (["runs"], ["show", "first"], ["failures"]):
        assert f"t_a1 {title}" in me.text(*command)
    assert [run.get("card_title") for run in me.json("runs")] == [None, "Write the changelog", title, title]
    assert me.json("show", "first")["card_title"] == title
    assert me.json("failures")["modes"][0]["cards"] == [{"id": "t_c3", "title": None}, {"id": "t_a1", "title": title}]


@pytest.mark.parametrize("typed", ["t_a1", "T_A1", "LOGIN", "fix*login"])
def test_a_card_is_a_filter(me, board, typed):
    assert [run["run_id"] for run in me.json("runs", "--card", typed)] == ["second", "first"]
    assert me.json("show", "last", "--card", typed)["run_id"] == "second"
    assert me.json("failures", "--card", typed)["total"]["runs"] == 2


def test_show_takes_a_card_and_a_mistyped_one_is_named(me, board):
    shown = [me.json("show", typed)["run_id"] for typed in ("t_a1", "write the changelog", "t_c3")]
    assert shown == ["second", "other", "gone"]
    done = me.run("runs", "--card", "chnagelog")
    assert done.stdout == "" and "the nearest is 'Write the changelog'" in done.stderr


def test_show_has_the_errors_that_hermes_booked_for_that_run_alone(me):
    cron, board = Cron(me.home), Kanban(me.home)
    cron.job("j1", "digest")
    cron.fire("j1", NOW - 3 * HOUR - 2, error="disk /dev/sda1 is full")
    cron.fire("j1", NOW - HOUR - 2, delivery_error="chat 4711 not found")
    board.card("t_a1", "Fix the login", "ready")
    board.attempt("t_a1", NOW - 2 * HOUR - 2, "crashed", error="pid 77 exited, password=hunter2")
    board.attempt("t_a1", NOW - HOUR, "timed_out", error="took too long")
    me.store(
        [record(n * HOUR, run_id=f"r{n}", job_id="j1") for n in (3, 1)]
        + [record(2 * HOUR, run_id="r2", card_id="t_a1")]
    )
    assert [[error["text"] for error in me.json("show", f"r{n}")["error_texts"]] for n in (1, 2, 3)] == [
        ["chat 4711 not found"],
        ["pid 77 exited, password= <secret>"],
        ["disk /dev/sda1 is full"],
    ]


def test_a_job_that_only_hermes_or_the_config_knows_is_known(me):
    me.store([record(agent_type="cron:old name", job_id="j1")])
    cron = Cron(me.home)
    cron.job("j1", "new name")
    cron.job("j2", "backup", no_agent=True)
    me.configure("agent_types: {nightly: {match: {platform: cli}}}")
    for typed in ("backup", "cron:backup", "j2", "nightly"):
        me.run("check", "--type", typed)
    assert "the nearest is 'cron:backup'" in me.refused("check", "--type", "bakup")
    assert len(me.json("runs", "--type", "new name")) == 1
