"""The words in which a rehearsal ends."""

from types import SimpleNamespace

from hermes_eval.rehearsal.report import Report
from hermes_eval.scoring.settings import Expect

from .test_verdict import pairs


def report(given):
    recorded = SimpleNamespace(recordings=given, runs_per_week=7, expect=Expect())
    return Report(SimpleNamespace(recorded=recorded, judge=None), given, [], interrupted=False)


def test_a_candidate_whose_calls_were_not_run_is_not_simply_done():
    made = report(pairs(8, cost=0.5, refused=True))
    assert made.sentence() == "done 8 of 8 on both; in 8 pairs the candidate made calls that were not run"
    assert made.notes()[0].startswith("Not run: `curl`. ")
    assert made.notes()[1].startswith("Cost and time were not compared in 8 pairs")


def test_like_work_needs_no_such_words():
    made = report(pairs(8, cost=0.5))
    assert made.sentence() == "done 8 of 8 on both; the candidate costs 3.50 less a week"
    assert not any("not run" in note.lower() for note in made.notes())


def test_the_commonest_calls_that_were_not_run_are_named_on_one_line():
    given = pairs(8)
    given[0].candidate.refused = ["make\nall", "git push", "rm a", "rm b", "rm c"]
    given[1].candidate.refused = ["git push"]
    assert report(given).notes()[0].startswith("Not run: `git push`, `make all`, `rm a` and 2 more. ")
