"""Marks that the release wrote, in three time zones and out of order."""

import shutil

from tests.support.programs import ROOT

RELEASED = ROOT / "tests" / "released" / "v1" / "marks"


def test_released_marks_open_whole_and_take_a_new_one(me, berlin):
    shutil.copytree(RELEASED, me.home / "eval")
    assert me.json("mark") == [
        {"ts": "2026-03-01T01:00:00+01:00", "text": "earlier, added later", "profile": None},
        {"ts": "2026-03-14T09:30:00+01:00", "text": "shorter SOUL", "profile": None},
        {"ts": "2026-03-20T23:00:00+01:00", "text": 'new "Größe" model', "profile": "docs"},
    ]
    me.run("mark", "shorter SOUL", "--at", "2026-03-14 09:30")
    released = (RELEASED / "marks.jsonl").read_bytes()
    same_mark = released.splitlines(keepends=True)[0]
    assert (me.home / "eval" / "marks.jsonl").read_bytes() == released + same_mark
