"""`hermes-eval status` fits one screen."""

import pytest
from rich.cells import cell_len

from tests.answers.stores import HOSTILE, HOUR
from tests.support.stores import Kanban


def test_a_healthy_home(me):
    headline, _, heading, row = me.text("status").splitlines()
    assert (headline, heading.split()[0], row.split()[:2]) == ("All jobs are well", "Job", ["digest", "done"])


@pytest.mark.parametrize("failing", [1, 8, 60])
def test_what_is_wrong_comes_first_and_all_fits_one_screen(me, failing, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80"), monkeypatch.setenv("LINES", "24")
    for number in range(70):
        me.cron.job(f"j{number}", f"{'長' * 30} {HOSTILE} {number:02}", no_agent=True)
    with me.cron.executions.open():
        for number in range(failing):
            me.cron.fire(f"j{number}", me.now - 900, error="Script exited with code 1\nstderr:\n" + "disk full " * 99)
    board = Kanban(me.home)
    board.card("t_1", "Write the brief", "blocked"), board.attempt("t_1", me.now - HOUR, "blocked")
    board.card("t_2", "Tidy up", "done")
    text = me.text("status", code=1)
    lines = text.splitlines()
    assert len(lines) <= 22 and max(map(cell_len, lines)) <= 80 and "\x1b" not in text
    assert (lines[0], lines[-1]) == (f"{failing + 1} problems", "Cards: 1 not done, 1 done")
    assert " 00  NOT DONE" in text and "more (" in lines[-3]
    assert ("Write the brief" in text) == (failing < 60) and "cron:" not in text and "t_1" not in text
    assert me.json("status", code=1)["problems"] == me.json("check", code=1)["problems"]
