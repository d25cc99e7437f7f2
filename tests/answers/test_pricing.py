"""What one run cost: by config.yaml's prices, or by the figures in Hermes' state.db."""

import sqlite3
from contextlib import closing

import pytest

from hermes_eval.hermes.costs import stored_costs
from hermes_eval.pricing import HermesCost, Pricing
from hermes_tool_policy.common.prices import Price

SONNET, FREE = Price(3, 15, 0.3, 3.75), Price(0, 0, 0, 0)
TOKEN_COLUMNS = "input_tokens, output_tokens, cache_read_tokens, cache_write_tokens"
COST_COLUMNS = "estimated_cost_usd, actual_cost_usd, cost_status"


def tokens(read, written, cached=0, cache_write=None):
    return {"input_tokens": read, "output_tokens": written, "cached_tokens": cached, "cache_write_tokens": cache_write}


def record(run_id="r", session="s", **usage):
    return {"run_id": run_id, "session_id": session, "models": list(usage), "usage": usage}


def write_usage(path, *rows):
    """Add rows of session, model, task, the four token counts and the three cost columns."""
    with closing(sqlite3.connect(path)) as database, database:
        columns = f"session_id, model, task, {TOKEN_COLUMNS}, {COST_COLUMNS}"
        database.execute(f"CREATE TABLE IF NOT EXISTS session_model_usage ({columns})")
        database.executemany(f"INSERT INTO session_model_usage VALUES ({', '.join('?' * 10)})", rows)
    return path


def test_a_run_that_fell_back_is_priced_model_by_model():
    run = record(local=tokens(9000, 500), sonnet=tokens(250_000, 3000))
    assert Pricing({"local": FREE, "Sonnet": SONNET}).cost(run).amount == pytest.approx(0.795)
    partly = Pricing({"sonnet": SONNET}).cost(run)
    assert (partly.amount, partly.known_amount) == (None, pytest.approx(0.795))


def test_cache_writes_come_from_the_log_or_else_from_hermes():
    pricing = Pricing({"sonnet": SONNET})
    assert pricing.cost(record(sonnet=tokens(101_000, 100, 0, 100_000))).amount == pytest.approx(0.3795)
    stored = {"sonnet": HermesCost(9.0, "hermes", 100_000)}
    assert pricing.cost(record(sonnet=tokens(101_000, 100)), stored).models == {"sonnet": (0.3795, "prices")}


def test_dollars_are_not_added_to_another_currency():
    run, stored = record(sonnet=tokens(1000, 10)), {"sonnet": HermesCost(0.5, "hermes", 0)}
    assert Pricing({"local": FREE}, "EUR").cost(run, stored).amount is None
    without_prices = Pricing({}, "EUR")
    assert (without_prices.cost(run, stored).amount, without_prices.currency) == (0.5, "USD")


def test_an_older_record_of_two_models_is_priced_only_if_they_cost_the_same():
    old = {"models": ["a", "b"], "input_tokens": 1_000_000, "output_tokens": 0, "cached_tokens": 0}
    assert Pricing({"a": SONNET, "b": SONNET}).cost(old).amount == 3
    assert Pricing({"a": SONNET, "b": FREE}).cost(old).amount is None
    assert Pricing({"a": SONNET, "b": SONNET}).cost(old | {"input_tokens": None}).amount is None


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ((0.0, 0.0, "unknown"), (None, "hermes")),
        ((0.0, 0.0, None), (None, "hermes")),
        ((0.4, 0.0, "estimated"), (0.4, "hermes")),
        ((0.4, 0.5, "actual"), (0.5, "hermes")),
        ((0.0, 0.0, "included"), (0.0, "subscription")),
    ],
)
def test_the_status_says_what_hermes_figure_means(tmp_path, costs, expected):
    path = write_usage(tmp_path / "state.db", ("s", "m", "", 100, 10, 800, 100, *costs))
    assert stored_costs(path, [record(m=tokens(1000, 10, 800))]) == {"r": {"m": (*expected, 100)}}


def test_the_turns_of_a_chat_share_its_session_and_side_tasks_are_left_out(tmp_path):
    chat = ("s", "m", "", 4000, 400, 0, 0, 1.0, 0, "estimated")
    title = ("s", "m", "title_generation", 900, 9, 0, 0, 7.0, 0, "estimated")
    turns = [record("1", m=tokens(1000, 100)), record("2", m=tokens(3000, 300)), record("3", "gone", m=tokens(1, 1))]
    assert stored_costs(write_usage(tmp_path / "state.db", chat, title), turns) == {
        "1": {"m": (0.25, "hermes_share", 0)},
        "2": {"m": (0.75, "hermes_share", 0)},
    }


def test_a_store_without_usage_by_model_prices_only_runs_of_one_model(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as database, database:
        database.execute(f"CREATE TABLE sessions (id, model, {TOKEN_COLUMNS}, {COST_COLUMNS})")
        for session in "st":
            database.execute("INSERT INTO sessions VALUES (?, 'm', 1000, 10, 0, 0, 0.4, NULL, 'estimated')", session)
    runs = [record("1", m=tokens(1000, 10)), record("2", "t", m=tokens(500, 5), other=tokens(500, 5))]
    assert stored_costs(tmp_path / "state.db", runs) == {"1": {"m": (0.4, "hermes", 0)}}
