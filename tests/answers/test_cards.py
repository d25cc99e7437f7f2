"""A card is a problem for as long as it is undone and nobody has decided so."""

import pytest

from tests.support.stores import Kanban

from .stores import DAY, HOUR, NOW, TOOL_ERRORS, ended, record
from .test_exports import samples, value
from .test_jobs import found, headline, problems

LEFT_OPEN = {"failed": True, "failed_reasons": ["card_left_open"], "card_state": "open"}
VIOLATION = "worker exited cleanly (rc=0) without calling kanban_complete or kanban_block — protocol violation."


@pytest.fixture
def board(me):
    me.store([record()])
    return Kanban(me.home)


def run(ago, **changes):
    return record(ago - 5, agent_type="kanban", card_id="t_1", **changes)


def set_status(board, status):
    with board.open() as connection:
        connection.execute("UPDATE tasks SET status = ?", (status,))


def status(me):
    (card,) = me.json("jobs")["cards"]
    return card["state"], card["ok"]


@pytest.mark.parametrize(
    ("outcome", "error", "cause"),
    [
        ("crashed", "pid 77 killed by signal 9", "Worker crashed: killed by signal 9"),
        ("crashed", VIOLATION, "The worker left its card open"),
        ("timed_out", "elapsed 61s > limit 60s", "Worker timed out: elapsed 61s > limit 60s"),
        ("spawn_failed", "no workspace", "Worker could not start: no workspace"),
        ("reclaimed", "stale_lock", "Worker crashed: stale_lock"),
    ],
)
def test_a_failed_worker_that_left_no_run(me, outcome, error, cause):
    me.store([record()])
    board = Kanban(me.home, "ops")
    board.card("t_1", "Rotate the keys", "ready")
    board.attempt("t_1", NOW - HOUR, outcome, error=error)
    assert [(problem["card_id"], problem["detail"]) for problem in problems(me)] == [("t_1", cause)]
    (card,) = me.json("jobs")["cards"]
    assert (card["name"], card["board"], card["ok"], card["cause"]) == ("Rotate the keys", "ops", False, cause)
    assert me.json("report")["cards"] == [card]
    assert me.json("failures")["modes"][0]["cards"] == [{"id": "t_1", "title": "Rotate the keys"}]
    assert headline(me) == "1 card needs attention"
    assert value(samples(me.text("export", "prometheus")), "card_not_done", card_id="t_1") == [1]


def test_a_card_from_its_first_failure_to_its_end(me, board):
    board.card("t_1", "Write the brief", "running")
    me.store(runs := [run(3 * HOUR, **LEFT_OPEN)])
    (first,) = problems(me, "--once")
    board.attempt("t_1", NOW - 3 * HOUR, "crashed", error=VIOLATION)
    assert problems(me, "--once") == []

    set_status(board, "blocked")
    (given_up,) = problems(me, "--once")
    assert (given_up["id"], given_up["summary"]) == (first["id"], "given up after 1 failed attempt")
    assert (status(me), problems(me, "--once")) == (("given_up", False), [])

    board.attempt("t_1", NOW - HOUR, "completed")
    set_status(board, "done")
    assert (status(me), found(me)) == (("done", True), [])
    me.store([*runs, run(HOUR, card_state="completed")])
    assert (found(me), headline(me)) == ([], "All jobs are well")
    me.configure("hermes_stores: false")
    assert (status(me), found(me)) == (("unknown", True), [])
    me.store([*runs, run(HOUR)])  # the log cannot tell what this worker did with the card
    assert (status(me), found(me)) == (("unknown", None), [("ended_badly", "t_1")])


def test_a_card_that_was_given_up_long_ago_is_a_problem_until_it_is_archived(me, board):
    board.card("t_1", "Old", "blocked")
    board.attempt("t_1", NOW - 40 * DAY, "gave_up", error="no such profile")
    assert found(me) == [("ended_badly", "t_1")]
    set_status(board, "archived")
    assert (found(me), status(me)) == ([], ("archived", None))


def test_a_card_that_a_person_closed_is_done(me, board):
    me.store([run(HOUR, **ended())])
    board.card("t_1", "By hand", "done")
    board.attempt("t_1", NOW - HOUR, "crashed")
    assert (found(me), status(me)) == ([], ("done", True))


def test_tool_errors_of_the_finishing_worker_count_only_where_they_are_limited(me, board):
    me.store([run(HOUR, **TOOL_ERRORS)])
    board.card("t_1", "Untidy", "done")
    board.attempt("t_1", NOW - HOUR, "completed")
    assert (found(me), status(me)) == ([], ("done", True))
    me.configure("agent_types: {kanban: {tool_errors_allowed: 1}}")
    assert (found(me), status(me)) == ([("tool_errors", "t_1")], ("done", False))


def test_a_card_that_its_worker_blocked_waits_for_a_person(me, board):
    me.store([run(HOUR, card_state="blocked", degraded=True, degraded_reasons=["card_blocked"])])
    board.card("t_1", "Deploy", "blocked")
    board.attempt("t_1", NOW - 2 * HOUR, "crashed")
    board.attempt("t_1", NOW - HOUR, "blocked", summary="Which region? password=hunter2")
    assert [(item["kind"], item["detail"]) for item in problems(me)] == [("blocked", "Which region? password=<secret>")]
    assert (headline(me), status(me)) == ("1 card blocked", ("blocked", False))
    me.configure("hermes_stores: false")
    assert found(me) == [("blocked", "t_1")]


@pytest.mark.parametrize(
    ("state", "attempt", "ok"),
    [
        ("ready", None, None),
        ("triage", None, None),
        ("running", {"outcome": None}, None),
        ("review", {"outcome": "review_requested"}, True),
        ("todo", {"outcome": "blocked"}, None),
        ("blocked", {"outcome": "blocked", "took": 0}, None),
        ("ready", {"outcome": "reclaimed", "error": "manual_reclaim: wrong model"}, None),
    ],
    ids=["new", "triage", "running", "handed on", "waits for another", "blocked by a person", "taken back"],
)
def test_cards_that_are_on_their_way_are_quiet(me, board, state, attempt, ok):
    board.card("t_1", "Fine", state)
    if attempt:
        board.attempt("t_1", NOW - 3 * HOUR, **attempt)
    assert (found(me), status(me)) == ([], (state, ok))


def test_cards_that_no_dispatcher_looks_after(me, board):
    long_ago = int(NOW - 3 * DAY)
    board.card("t_1", "Never taken", "ready", created_at=long_ago, assignee="typo")
    board.card("t_2", "Worker gone", "running", claim_expires=long_ago)
    board.attempt("t_2", long_ago, None)
    board.card("t_3", "Just promoted", "ready", created_at=long_ago, assignee="docs")
    board.event("t_3", NOW - 60, "promoted")
    assert found(me) == [("missing", "t_1"), ("missing", "t_2")]


def test_a_worker_read_in_the_wrong_zone_is_one_attempt(me, board):
    me.store([run(7 * HOUR, **LEFT_OPEN)])
    board.card("t_1", "Shifted", "ready")
    board.attempt("t_1", NOW - HOUR, "crashed", error=VIOLATION)
    assert [problem["summary"] for problem in problems(me)] == [
        "1 of 1 run ended badly",
        "read in the wrong time zone: runs are dated 6h too early",
    ]


@pytest.mark.parametrize(("blocks", "problem"), [(9, []), (10, [("missing", "t_1")])])
def test_a_worker_that_blocks_its_card_and_is_started_again_for_ever(me, board, blocks, problem):
    board.card("t_1", "Waits for nothing", "todo")
    for number in range(blocks):
        board.attempt("t_1", NOW - HOUR + number * 120, "blocked", summary="waits")
    assert found(me) == problem


@pytest.mark.parametrize(
    ("ago", "limit", "problem"), [(20 * HOUR, None, []), (2 * DAY, None, [("missing", "t_1")]), (2 * DAY, 3 * DAY, [])]
)
def test_a_worker_that_hangs_while_the_dispatcher_renews_its_claim(me, board, ago, limit, problem):
    board.card("t_1", "Hangs", "running", claim_expires=int(NOW + HOUR), max_runtime_seconds=limit)
    board.attempt("t_1", NOW - ago, None)
    assert found(me) == problem


def test_a_card_that_nobody_took_again_is_a_problem_in_a_period_after_its_failure(me, board):
    board.card("t_1", "Forgotten", "ready", created_at=int(NOW - 9 * DAY))
    board.attempt("t_1", NOW - 8 * DAY, "crashed")
    assert (found(me), found(me, "--since", "2h")) == ([("ended_badly", "t_1")], [("missing", "t_1")])
