"""What a month comes to for a job that is newer than the period."""

import time

import pytest

from tests.support.stores import Cron, iso

from .stores import DAY, HOUR
from .test_cost import PRICES, job

DAILY = {"schedule": {"kind": "cron", "expr": "0 7 * * *"}}
WEEKLY = {"schedule": {"kind": "cron", "expr": "0 7 * * 1"}}
CASES = {  # the job's age in hours, its runs, its fields in jobs.json, and the runs that a month comes to
    "hourly, since three hours": (3, 3, {}, 720),
    "daily, with its first run": (2, 1, DAILY, 30),
    "weekly, and tried once": (2, 1, WEEKLY, 30 / 7),
    "a script skips most firings": (48, 2, {"script": "gate.py"}, 30),
    "paused again": (3, 3, {"state": "paused"}, 3 * 30 / 7),
    "older than the period": (240, 3, {}, 3 * 30 / 7),
}


@pytest.mark.parametrize("case", CASES)
def test_a_new_job_has_its_own_rate_and_the_total_is_the_sum(me, case):
    age_h, runs, fields, runs_a_month = CASES[case]
    Cron(me.home).job("j2", "watch", created_at=iso(time.time() - age_h * HOUR), **fields)
    old = [job("digest", "j1", day * DAY + HOUR) for day in range(10)]
    me.store([*old, *(job("watch", "j2", (hour + 0.5) * HOUR) for hour in range(runs))])
    me.configure(PRICES)
    answer = me.json("cost")
    rates = {row["name"]: row["per_month"] for row in answer["jobs"]}
    assert rates == pytest.approx({"cron:watch": 0.045 * runs_a_month, "cron:digest": 0.045 * 30}, rel=0.01)
    assert answer["per_month"] == pytest.approx(sum(rates.values()))
