"""`cost`, and the costs in the other answers."""

import csv
import io
import json
import random
import re
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta

import pytest

from hermes_eval.reports.statistics import mean_change
from tests.support import scripted_model
from tests.support.schemas import validate
from tests.support.scripted_model import Call, Reply, use

from .stores import DAY, HOUR, Operator, record
from .test_pricing import tokens, write_usage

PRICES = "prices: {sonnet: {input: 3, output: 15, cached: 0.3, cache_write: 3.75}, local: {input: 0, output: 0}}"


def job(name, job_id, ago, model="sonnet", **changes):
    """Return a run of a cron job, which costs 0.045 on Sonnet."""
    names = {"agent_type": f"cron:{name}", "job_id": job_id, "platform": "cron", "kind": "cron"}
    return record(ago, models=[model], **names | changes)


def fell_back(ago=HOUR):
    usage = {"local": tokens(9000, 500), "sonnet": tokens(250_000, 3000)}
    return job("digest", "j1", ago, input_tokens=259_000, output_tokens=3500, usage=usage) | {"models": list(usage)}


def hermes_says(me, run, usd, status="estimated", cache_write=0):
    counts = (run["input_tokens"] - cache_write, run["output_tokens"], 0, cache_write)
    write_usage(me.home / "state.db", (run["session_id"], run["models"][0], "", *counts, usd, 0, status))


def cost_facts(me):
    facts = map(json.loads, (me.home / "eval" / "attempts.jsonl").read_text().splitlines())
    return [fact for fact in facts if fact["type"] == "cost"]


def test_every_answer_prices_a_run_that_fell_back(me):
    run = fell_back()
    me.store([run])
    me.configure(PRICES)
    assert me.json("cost")["total"] == me.json("report")["total"]["cost"] == 0.795
    assert me.json("show", run["run_id"])["cost"] == pytest.approx(0.795)
    assert next(csv.DictReader(io.StringIO(me.text("export", "csv"))))["cost"] == "0.795"
    assert re.search(r"cost_total\{.*\} 0.795", me.text("export", "prometheus"))
    assert "Cost: 0.7950 USD" in me.text("report")
    assert "sonnet 0.7950 (your prices); local 0.00 (your prices)" in me.text("cost")


def test_the_dearest_job_comes_first_with_the_period_before_and_a_month(me):
    runs = [job("news" if day < 3 else "digest", "j1", day * DAY + HOUR) for day in range(15)]
    runs += [job("backup", "j2", day * DAY + HOUR, input_tokens=100_000) for day in (1, 2)]
    me.store([*runs, job("gone", "j3", 10 * DAY), job("probe", "j4", HOUR, "mystery")])
    me.configure(PRICES)
    answer = me.json("cost")
    assert [(row["name"], row["runs"], row["cost"], row["previous"]) for row in answer["jobs"]] == [
        ("cron:backup", 2, 0.63, 0),
        ("cron:news", 7, 0.315, 0.315),
        ("cron:probe", 1, None, 0),
        ("cron:gone", 0, 0, 0.045),
    ]
    assert (answer["total"], answer["unpriced_runs"], answer["unpriced_models"]) == (0.945, 1, {"mystery": 1})
    assert answer["per_month"] == pytest.approx(0.945 * 30 / 7)
    assert re.search(r"Total +10 +0.9450\* +0.3600 +4.05\*", me.text("cost"))


@pytest.mark.parametrize(("days", "per_month"), [(0.5, None), (3, pytest.approx(0.45, rel=0.01))])
def test_a_young_store_has_no_period_before_and_its_own_rate(me, days, per_month):
    me.store([job("digest", "j1", days * DAY)])
    me.configure(PRICES)
    answer = me.json("cost")
    assert (answer["previous"], answer["per_month"]) == (None, per_month)


@pytest.mark.parametrize("command", ["cost", "report"])
def test_a_week_runs_from_monday_to_sunday(me, command):
    monday = datetime.combine(date.today() - timedelta(days=date.today().weekday()), datetime.min.time())
    times = [monday - timedelta(days=7, seconds=1), monday - timedelta(days=7), monday - timedelta(seconds=1), monday]
    me.store([job("digest", "j1", 0, at=time.timestamp()) for time in times])
    me.configure(PRICES)
    total = me.json(command, "--week", "last")["total"]
    assert (total if command == "cost" else total["cost"]) == 0.09
    assert "not both" in me.refused(command, "--week", "last", "--since", "3d")


def test_hermes_cost_is_kept_once_and_outlives_its_session(me):
    priced, unknown = job("digest", "j1", HOUR), job("probe", "j2", HOUR, "mystery")
    me.store([priced, unknown])
    hermes_says(me, priced, 0.25)
    hermes_says(me, unknown, 0.0, "unknown")
    before_grade = me.json("cost")
    me.run("grade")
    me.run("grade")
    (me.home / "state.db").unlink()
    for answer in (before_grade, me.json("cost")):
        assert (answer["total"], answer["unpriced_runs"], answer["sources"]) == (0.25, 1, {"hermes": 0.25})
    assert "Cost: 0.2500* USD" in me.text("report")
    (fact,) = cost_facts(me)
    validate("attempt", fact)


def test_your_price_wins_and_takes_hermes_cache_writes(me):
    run = job("digest", "j1", HOUR, input_tokens=101_000, output_tokens=100)
    me.store([run])
    me.configure(PRICES)
    hermes_says(me, run, 9.0, cache_write=100_000)
    assert me.json("cost")["sources"] == {"prices": 0.3795}


def test_hermes_stores_false_leaves_its_costs_unread(me):
    run = job("digest", "j1", HOUR)
    me.store([run])
    me.configure("hermes_stores: false")
    hermes_says(me, run, 0.25)
    assert (me.json("cost")["total"], me.json("cost")["unpriced_runs"]) == (None, 1)


def test_a_broken_store_is_named_and_your_prices_stand(me):
    me.store([job("digest", "j1", HOUR)])
    me.configure(PRICES)
    (me.home / "state.db").write_text("not a database" * 100)
    answer = me.json("cost")
    assert answer["total"] == 0.045
    assert any("state.db" in note for note in answer["notes"])


def test_each_turn_of_a_chat_gets_what_its_session_has_cost_since(me):
    turns = [record(ago, session_id="chat", models=["sonnet"]) for ago in (2 * HOUR, HOUR)]
    for count, usd in ((1, 0.1), (2, 0.5)):
        me.store(turns[:count])
        (me.home / "state.db").unlink(missing_ok=True)
        hermes_says(me, turns[0] | {"input_tokens": 10_000 * count, "output_tokens": 1000 * count}, usd)
        me.run("grade")
    assert [fact["details"]["models"]["sonnet"]["usd"] for fact in cost_facts(me)] == [0.1, 0.4]
    assert me.json("cost")["total"] == 0.5


def test_compare_shows_the_change_of_the_figures_that_it_shows(demo):
    for rows in (demo.json("compare", "--agent-type", "kanban")["metrics"], demo.json("compare")["metrics"]):
        medians = [row for row in rows if row["kind"] != "rate" and row["before"]]
        assert "cost" in [row["metric"] for row in medians]
        for row in medians:
            assert row["change"] == pytest.approx(row["after"] / row["before"] - 1, abs=1e-4)
            assert row["finding"] != ("worse" if row["change"] < 0 else "better")
            assert row["interval"][0] <= row["change"] <= row["interval"][1]


def test_the_interval_of_a_mean_cost_holds_the_true_change():
    chance, held, claimed = random.Random(1), 0, 0

    def costs(factor):  # a cheap model, and a dear one for a third of the runs
        return [factor * chance.choice([1, 1, 10]) * chance.lognormvariate(0, 0.2) for _ in range(20)]

    for _ in range(200):
        risen, same = mean_change([(costs(1), costs(2))], 0.02), mean_change([(costs(1), costs(1))], 0.02)
        held += risen.low <= 1 <= risen.high
        claimed += not same.low <= 0 <= same.high
    assert held >= 190 and claimed <= 4


def list_a_price(handler):
    """Answer /models as a provider does, from which Hermes takes a model's price."""
    model = {"id": "qwen3-30b", "context_length": 131072, "pricing": {"prompt": "0.000002", "completion": "0.00005"}}
    found = handler.path == "/v1/models"
    handler._send(200 if found else 404, "application/json", json.dumps({"data": [model]}).encode())


@pytest.mark.hermes("0.19.0")
def test_real_hermes_costs_of_a_chat_and_its_subagent_add_up_to_the_bill(hermes, monkeypatch):
    monkeypatch.setattr(scripted_model._Handler, "do_GET", list_a_price)
    done = Reply("Done.", after={"child": 1}, stall=3, forever=True)  # the subagent runs beside its parent
    hermes.model.script("child", Reply("Counted.", prompt_tokens=30_000))
    hermes.model.script("parent", use(Call("delegate_task", {"goal": "[[child]] Count"})), done)
    hermes.chat("[[parent]] Have it counted")
    session = re.search(r"conversation turn: session=(\S+)", hermes.log())[1]
    hermes.chat("[[parent]] And again", "--resume", session)

    me = Operator(hermes.home)
    me.run("collect", "--tz", "UTC")
    me.run("grade")
    served = hermes.model.served("parent") + hermes.model.served("child")
    bill = sum(entry.prompt_tokens * 2 + entry.completion_tokens * 50 for entry in served) / 1e6
    with closing(sqlite3.connect(hermes.home / "state.db")) as database:
        assert database.execute("SELECT sum(estimated_cost_usd) FROM sessions").fetchone()[0] == pytest.approx(bill)
    answer = me.json("cost")
    assert {row["name"]: row["runs"] for row in answer["jobs"]} == {"cli": 2, "subagent": 1}
    assert (answer["total"], answer["unpriced_runs"]) == (pytest.approx(bill), 0)


def test_a_run_that_is_priced_in_part_is_not_said_to_be_left_out(me):
    me.store([fell_back()])
    me.configure("prices: {sonnet: {input: 3, output: 15}}")
    assert "Cost: 0.7950* USD (* 1 run could not be priced in full)" in me.text("report")
