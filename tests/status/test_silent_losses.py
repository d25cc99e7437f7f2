"""Work that stops without a failure being booked, and the look-alikes that must stay quiet."""

import shutil
from datetime import UTC, datetime

import pytest

from tests.answers.stores import DAY, HOUR, ended, record, write
from tests.support.stores import Cron, Database, Kanban, iso

WEEK = 7 * DAY
INTERRUPTED = "Interrupted by shutdown before terminal completion."


def problems(me):
    return me.json("check", code=None)["problems"]


def told(me):
    return [f"{problem['name']}: {problem['summary']}: {problem['detail']}" for problem in problems(me)]


def verdict(me, name):
    listing = me.json("jobs")
    return next(row["ok"] for row in listing["jobs"] + listing["cards"] if row["name"] == name)


def hold(board, card_id, since, until, reason):
    for at in range(int(since), int(until) + 1, int((until - since) / 20)):
        board.event(card_id, at, "respawn_guarded", reason=reason)


@pytest.mark.parametrize("status", ["ready", "review"])
@pytest.mark.parametrize(("held_s", "is_problem"), [(20 * 60, False), (23 * HOUR, False), (3 * DAY, True)])
def test_a_card_that_the_dispatcher_holds_back(me, status, held_s, is_problem):
    board = Kanban(me.home)
    board.card("t_1", "Fix the cart", status, created_at=int(me.now - 9 * DAY))
    board.attempt("t_1", me.now - held_s - 600, "review_requested")
    hold(board, "t_1", me.now - held_s, me.now - 600, "active_pr")
    board.event("t_1", me.now - 500, "commented")
    hold(board, "t_1", me.now - 400, me.now, "active_pr")
    assert ["held back" in text and "pull request (active_pr)" in text for text in told(me)] == [True] * is_problem
    assert (verdict(me, "Fix the cart") is False) == is_problem


@pytest.mark.parametrize(
    ("assignee", "config", "is_problem"),
    [
        ("reviewer", "", True),
        ("reviewer", "kanban: {review_dispatch: false}", False),
        ("default", "", False),
        ("me", "", False),
    ],
)
def test_a_review_that_no_reviewer_starts(me, assignee, config, is_problem):
    (me.home / "profiles" / "reviewer").mkdir(parents=True)
    write(me.home / "config.yaml", [config])
    board = Kanban(me.home)
    board.card("t_1", "Add paging", "review", assignee=assignee, created_at=int(me.now - 9 * DAY))
    board.attempt("t_1", me.now - 4 * DAY, "review_requested")
    assert ["no reviewer has started" in text for text in told(me)] == [True] * is_problem
    assert verdict(me, "Add paging") is not is_problem


@pytest.mark.parametrize("odd", ["2026-03-14T09:30:00+00:00", "soon", 1773480600000, -1])
@pytest.mark.parametrize("column", ["started_at", "ended_at"])
def test_one_odd_row_hides_no_other(me, column, odd):
    board = Kanban(me.home)
    board.card("t_1", "Odd", "done", created_at=odd)
    board.attempt("t_1", me.now - HOUR, "completed", **{column: odd})
    board.card("t_2", "Crashed", "ready")
    board.attempt("t_2", me.now - HOUR, "crashed")
    me.cron.fire("a1", me.now - 900, error="no provider")
    with me.cron.executions.open() as connection:
        connection.execute("INSERT INTO executions VALUES ('x', 'a1', '', '', 1, 1, 'completed', 'soon', '', '', '')")
    assert {problem["card_id"] or problem["job_id"] for problem in problems(me)} == {"t_2", "a1"}
    assert verdict(me, "Odd") is True


@pytest.mark.parametrize("name", ["kanban.db", "cron/executions.db", "cron/deliveries.db"])
def test_a_database_that_was_never_set_up_is_no_problem(me, name):
    (me.home / name).touch()
    assert told(me) == []


def weekly(me, due):
    """Write a weekly job that fired twice, and whose next run is a week after `due`."""
    clock = datetime.fromtimestamp(due, UTC)
    expression = f"{clock.minute} {clock.hour} * * {clock.isoweekday() % 7}"
    schedule = {"schedule": {"kind": "cron", "expr": expression}, "schedule_display": expression}
    me.cron.job("w1", "weekly", no_agent=True, next_run_at=iso(due + WEEK), **schedule)
    for weeks in (2, 1):
        me.cron.fire("w1", due - weeks * WEEK + 20)


def test_a_firing_that_was_skipped_while_the_next_run_moved_on(me):
    weekly(me, me.now // 60 * 60 - 5 * HOUR)
    assert [text.split(": ")[2] for text in told(me)] == ["a firing was skipped"]
    assert verdict(me, "weekly") is False
    me.cron.fire("w1", me.now - 600, source="direct")
    assert told(me) == []


@pytest.mark.parametrize("how", ["paused", "hermes pause"])
def test_a_firing_was_not_skipped_if_we_saw_the_job_paused(me, how):
    weekly(me, me.now // 60 * 60 + HOUR)
    if how == "paused":
        me.cron.change("w1", state="paused", enabled=False)
    else:
        (me.home / "ESTOP").touch()
    me.run("grade")
    me.wait(6 * HOUR)
    me.cron.change("w1", state="scheduled", enabled=True)
    (me.home / "ESTOP").unlink(missing_ok=True)
    assert told(me) == []
    me.run("grade")
    assert told(me) == []


def test_a_new_schedule_skips_nothing(me):
    due = me.now // 60 * 60 - 5 * HOUR
    weekly(me, due)
    clock = datetime.fromtimestamp(due + HOUR, UTC)
    expression = f"{clock.minute} {clock.hour} * * *"
    me.cron.change("w1", schedule={"kind": "cron", "expr": expression}, next_run_at=iso(due + HOUR + DAY))
    assert told(me) == []


def test_a_time_that_was_added_to_a_schedule_before_the_first_pass_skips_nothing(me):
    due = me.now // 60 * 60 - 5 * HOUR
    weekly(me, due)
    clock = datetime.fromtimestamp(due, UTC)
    daily = {"kind": "cron", "expr": f"{clock.minute} {clock.hour} * * *"}
    me.cron.change("w1", schedule=daily, next_run_at=iso(due + DAY))
    assert told(me) == []


@pytest.mark.parametrize("is_seen_first", [True, False])
@pytest.mark.parametrize("end", ["removed", "completed"])
def test_alert_after_does_not_hide_a_job_that_gets_no_second_try(me, end, is_seen_first):
    me.configure("alert_after: 2")
    me.cron.job("o1", "remind", no_agent=True, schedule={"kind": "once"})
    if is_seen_first:
        me.run("grade")
    me.wait(600)
    for job_id in ("a1", "o1"):
        me.cron.fire(job_id, me.now - 300, error="no route")
    if end == "removed":
        me.cron.remove("o1")
    else:
        me.cron.change("o1", state="completed", enabled=False, next_run_at=None)
    assert [problem["job_id"] for problem in problems(me)] == ["o1"]


def test_the_first_alert_after_a_mute_counts_the_whole_row_of_failures(me):
    me.run("mute", "digest", "--for", "150m")
    for _ in range(3):
        me.wait(HOUR), me.failed()
        message = me.notify()
    assert "cron:digest: 3 of " in message


def test_a_home_of_scripts_alone_is_not_told_to_collect_again(me):
    for name in ("eval.jsonl", "status.json"):
        (me.home / "eval" / name).unlink(missing_ok=True)
    assert "Run `hermes-eval collect`" in me.run("runs").stderr
    write(me.home / "logs" / "agent.log", [])
    me.run("collect")
    assert "has found none" in me.run("runs").stderr


@pytest.mark.parametrize(("days_later", "is_problem"), [(0.25, False), (2, True)])
def test_a_copied_store_shows_an_overdue_job_that_has_no_rhythm_yet(me, tmp_path, days_later, is_problem):
    weekly(me, me.now // 60 * 60 + HOUR)
    me.run("grade")
    copy = shutil.copytree(me.home / "eval", tmp_path / "other")
    (copy / "eval.jsonl").touch()
    me.wait(days_later * DAY)
    found = me.json("check", "--store", str(copy / "eval.jsonl"), code=None)["problems"]
    assert ["overdue" in each["summary"] for each in found if each["job_id"] == "w1"] == [True] * is_problem


@pytest.mark.parametrize(("last_ago", "is_problem"), [(100 * 60, True), (50 * 60, False)])
def test_an_interval_that_was_skipped(me, last_ago, is_problem):
    me.cron.job("h1", "hourly", no_agent=True, next_run_at=iso(me.now + 25 * 60))
    for earlier in (HOUR, 0):
        me.cron.fire("h1", me.now - last_ago - earlier)
    assert len(told(me)) == is_problem


@pytest.mark.parametrize(("repeat", "is_problem"), [({"times": None}, True), ({"times": 3, "completed": 3}, False)])
def test_a_recurring_job_that_is_marked_as_completed(me, repeat, is_problem):
    me.cron.change("a1", state="completed", enabled=False, next_run_at=None, repeat=repeat)
    assert ["though it recurs" in text for text in told(me)] == [True] * is_problem


@pytest.mark.parametrize(
    ("lost", "is_problem"), [(1, False), (2, False), (3, True), ("the file", True), ("the folder", True)]
)
def test_most_jobs_vanishing_at_once_are_one_problem_until_they_are_back_or_dismissed(me, lost, is_problem):
    for name in "bcd":
        me.cron.job(name, f"job {name}")
    me.run("grade")
    if lost == "the file":
        (me.cron.folder / "jobs.json").unlink()
    elif lost == "the folder":
        shutil.rmtree(me.cron.folder)
    else:
        for name in "bcd"[:lost]:
            me.cron.remove(name)
    assert ["vanished at once" in text and "job c" in text for text in told(me)] == [True] * is_problem
    if is_problem:
        assert "job list" in me.notify()
        me.cron.folder.mkdir(exist_ok=True)
        me.wait(40 * DAY)
        assert len(told(me)) == 1
        me.run("dismiss", "job list")
        assert told(me) == []


def test_jobs_that_are_removed_one_by_one_or_made_again_have_not_vanished(me):
    me.cron.job("b", "job b")
    for job_id in ("a1", "b"):
        me.run("grade"), me.cron.remove(job_id), me.wait(60)
        assert told(me) == []
    me.cron.job("c", "job c"), me.cron.job("d", "job d"), me.run("grade"), me.wait(60)
    me.cron.jobs.clear(), me.cron.job("e", "job c"), me.cron.job("f", "job d")
    assert told(me) == []


@pytest.mark.parametrize(("completed", "is_problem"), [(99, False), (10, True)])
def test_jobs_that_use_up_their_repeats_together_have_not_vanished(me, completed, is_problem):
    for name in "bcd":
        me.cron.job(name, f"job {name}", repeat={"times": 100, "completed": 0})
    me.run("grade"), me.wait(60)
    for name in "bcd":
        me.cron.change(name, repeat={"times": 100, "completed": completed})
    me.run("grade"), me.wait(60)
    for name in "bcd":
        me.cron.remove(name)
    assert ["vanished at once" in text for text in told(me)] == [True] * is_problem


@pytest.mark.parametrize(("event", "is_problem"), [("commented", True), ("attached", True), ("assigned", False)])
def test_a_comment_does_not_end_the_wait_of_a_card(me, event, is_problem):
    board = Kanban(me.home)
    board.card("t_1", "Waits", "ready", created_at=int(me.now - 3 * DAY))
    board.event("t_1", me.now - HOUR, event)
    assert ["ready for 3d" in text for text in told(me)] == [True] * is_problem


def test_a_forgotten_pause_is_one_problem_that_names_it(me):
    (me.home / "ESTOP").write_text("{}")
    assert told(me) == []
    for name in "bcd":
        me.cron.job(name, f"job {name}", next_run_at=iso(me.now - HOUR))
    Kanban(me.home).card("t_1", "Waits", "ready", created_at=int(me.now - 2 * DAY))
    (text,) = told(me)
    assert "`hermes pause`" in text and "4 jobs waiting" in text
    assert "hermes pause" in me.notify() and "hermes pause" in me.text("jobs")


def test_an_old_heartbeat_is_no_problem_while_jobs_fire(me):
    me.cron.heartbeat(me.now - 9 * DAY)
    me.cron.fire("a1", me.now - 900, source="direct")
    assert len(told(me)) == 1
    me.cron.fire("a1", me.now - 600, source="chronos")
    assert told(me) == []


@pytest.mark.parametrize(("proof", "is_done"), [("queue", True), ("log", True), ("notice", False), (None, False)])
def test_a_delivered_run_that_hermes_booked_as_interrupted(me, proof, is_done):
    me.ran(ago=600)
    me.cron.fire("a1", me.now - 601, error=INTERRUPTED)
    if proof == "log":
        stamp = f"{datetime.fromtimestamp(me.now - 535):%Y-%m-%d %H:%M:%S},000"
        write(me.home / "logs" / "agent.log", [f"{stamp} INFO cron.scheduler: Job 'a1': delivered to telegram:1"])
    elif proof:
        with me.cron.executions.open() as connection:
            (execution_id,) = connection.execute("SELECT id FROM executions").fetchone()
        queue = Database(me.cron.folder / "deliveries.db", {"deliveries": "execution_id, status, error, for_failure"})
        queue.insert(
            "deliveries", {"execution_id": execution_id, "status": "delivered", "for_failure": proof == "notice"}
        )
    assert verdict(me, "digest") is is_done
    me.run("grade")
    shutil.rmtree(me.home / "logs", ignore_errors=True)
    (me.cron.folder / "deliveries.db").unlink(missing_ok=True)
    assert verdict(me, "digest") is is_done


def test_an_answer_with_nowhere_to_go(me):
    me.cron.fire("a1", me.now - 600)
    with me.cron.executions.open() as connection:
        connection.execute("ALTER TABLE executions ADD delivery_outcome DEFAULT 'not_configured'")
    assert ["nowhere to go" in text for text in told(me)] == [True]


@pytest.mark.parametrize("name", ["cron", "kanban", "kanban.db"])
def test_a_link_to_a_disk_that_is_gone(me, name):
    shutil.rmtree(me.home / name, ignore_errors=True)
    (me.home / name).symlink_to("/mnt/gone/hermes")
    assert [text.partition(": What")[0] for text in told(me)] == [
        f"{name}: cannot be read: it is a link to /mnt/gone/hermes, which is gone"
    ]


@pytest.mark.parametrize("name", ["profiles", "profiles/ops"])
def test_a_profile_on_a_disk_that_is_gone_was_not_deleted(me, name):
    (me.home / "profiles" / "ops").mkdir(parents=True)
    Cron(me.home / "profiles" / "ops").job("b", "backup")
    me.run("grade")
    shutil.rmtree(me.home / name)
    assert told(me) == []
    (me.home / name).symlink_to("/mnt/gone/hermes")
    assert ["a link to /mnt/gone/hermes" in text for text in told(me)] == [True]
    assert "backup" in [row["name"] for row in me.json("jobs")["jobs"]]


@pytest.mark.parametrize("last", [{}, ended()], ids=["silent", "failed"])
def test_without_the_stores_a_dead_job_stays_until_it_runs_again_or_is_dismissed(me, last):
    me.configure("hermes_stores: false")
    job = {"platform": "cron", "agent_type": "cron:digest", "job_id": "a1"}
    me.records = [record(at=me.now - days * DAY, **job | last) for days in ((400, 399, 398, 397), (400,))[bool(last)]]
    me.store(me.records)
    assert (len(told(me)), verdict(me, "digest")) == (1, False)
    assert "the nearest is 'cron:digest'" in me.refused("dismiss", "digets")
    assert "dismissed" in me.text("dismiss", "digest")
    assert (told(me), me.json("jobs")["jobs"]) == ([], [])
    me.wait(60), me.failed()
    assert len(told(me)) == 1


def test_a_report_says_for_good_that_a_log_of_its_period_rotated_away_unread(me):
    gap = {"profile": "default", "since": iso(me.now - 20 * DAY), "until": iso(me.now - 19 * DAY)}
    write(me.home / "eval" / "gaps.jsonl", [{"schema": 1, "cause": "rotated_away", **gap}])
    for command in ("report", "failures"):
        assert "rotated away unread" in " ".join(me.text(command, "--since", "30d").split())
        assert me.json(command, "--since", "7d")["gaps"] == []
