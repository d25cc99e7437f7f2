"""The limits `cost` and `cost_per_day`, and a day's count that cannot be kept in its file."""

import json
import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from hermes_tool_policy.engine import counts, days
from hermes_tool_policy.status import nearly_used_day_limits

from .conftest import Turn
from .test_evidence import replay
from .test_evidence_of_rules import drafted
from .test_in_force import install, told
from .test_limits import events

PRICES = "prices: {Dear: {input: 3, output: 15, cached: 0.3, cache_write: 3.75}, free: {input: 0, output: 0}}\n"
WITH_CACHE = {
    "prompt_tokens": 121_000,
    "output_tokens": 100,
    "cache_read_tokens": 20_000,
    "cache_write_tokens": 100_000,
}
NINE_CENTS = {"prompt_tokens": 30_000, "output_tokens": 0, "total_tokens": 30_000}  # on the dear model


def test_cost_prices_cache_reads_and_writes_and_counts_subagents(profile, caplog):
    profile.write(PRICES + "limits: {cost: 0.5}")
    turn = Turn(profile, model="dear")
    assert turn.request(usage=WITH_CACHE) is None and turn.delegate().request(usage=WITH_CACHE) is None
    assert "limits.cost (cost: 0.771, with a limit of 0.5)" in turn.request().content
    assert caplog.messages == ["[tool-policy] over_limit: limit=cost used=0.771 max=0.5 session=s1"]
    assert events(profile)[-1] == "over_limit" and Turn(profile, model="dear").request() is None


def test_cost_per_day_stops_only_a_model_that_costs_something(profile, adapter):
    profile.write(PRICES + "limits: {cost_per_day: 0.27}")
    for session in "abc":
        assert Turn(profile, adapter, session, model="dear").request(usage=NINE_CENTS) is None
    for model, is_stopped in (("dear", True), ("free", False), ("unlisted", False)):
        turn = Turn(profile, adapter, model, model=model)
        assert bool(turn.request() or turn.call("todo")) == is_stopped


def test_status_names_a_model_with_no_price_until_it_has_one(profile, adapter):
    install(profile, adapter)
    profile.write(PRICES + "limits: {cost_per_day: 2}")
    Turn(profile, adapter, model="dear").request(usage=NINE_CENTS)
    Turn(profile, adapter, model="mystery").request()
    assert profile.json("status")["unpriced_models"] == ["mystery"]
    printed = profile.command("status").output
    assert "cost_per_day 2 (0.09 used today)" in printed and "no price is known for mystery" in printed
    profile.write("prices: {mystery: {input: 0, output: 0}}\nlimits: {cost_per_day: 2}")
    assert profile.json("status")["unpriced_models"] == []


def test_a_day_limit_is_nearly_used_from_80_percent(profile):
    install(profile)
    limits = PRICES + "limits: {cost_per_day: 0.45, tokens_per_day: 900000, cost: 0.1}"
    profile.write(limits)
    for _ in range(4):
        assert nearly_used_day_limits(profile.home) == []
        Turn(profile, model="dear").request(usage=NINE_CENTS)
    assert nearly_used_day_limits(profile.home) == [("cost_per_day", None, 0.36, 0.45, days.today())]
    profile.write(limits, "observe")
    assert nearly_used_day_limits(profile.home) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("limits: {cost: 0}", "out of range"),
        ("limits: {cost: $5}", "plain number"),
        ("limits: {cost: '0,50'}", "plain number"),
        ("prices: {m: {input: 3}}", "output"),
        ("prices: {m: {input: 1, output: 1}, M: {input: 2, output: 2}}", "the same model"),
        ("overrides: [{when: {kind: cron}, prices: {}}]", "prices"),
    ],
)
def test_a_mistake_in_a_cost_is_named(profile, text, words):
    profile.write(text)
    assert words in profile.command("check", code=1).output


def test_replay_and_the_draft_count_costs_as_the_hook_does(profile):
    profile.write(PRICES + "limits: {cost: 2.5}", "observe")
    for model in ("dear", "free"):
        turn = Turn(profile, session=model, model=model)
        for _ in range(3):
            turn.request(usage=NINE_CENTS)
            time.sleep(0.002)  # the two logs are merged by their times, which are in milliseconds
            turn.call("todo")
    for prices in (PRICES, ""):  # without them, the logged costs count
        stopped = replay(profile, prices + "limits: {cost_per_day: 0.1}")["stopped_runs"]
        assert [(run["session_id"], run["used"]) for run in stopped] == [("dear", 0.18)]
    assert profile.json("coverage")["peaks"]["cost"] == 0.27
    _, draft = drafted(profile)
    assert draft["limits"]["cost"] == 2.5 and draft["prices"]["Dear"]["cache_write"] == 3.75


@pytest.fixture
def day_file(profile):
    """Return the path of today's count, in a profile that may use 250 tokens a day."""
    install(profile)
    profile.write("limits: {tokens_per_day: 250}")
    (profile.folder / "counts").mkdir()
    return Path(days.day_path(str(profile.home), days.today()))


def requests_let_out(profile):
    return [Turn(profile).request(100) for _ in range(5)].count(None)


def held(profile, code=0):
    return profile.json("status", code=code)["limits"][0]["held"]


@pytest.mark.parametrize("damage", ["null", '{"tokens": null}', '{"tokens": 5, "cost": NaN}', '{"tokens": -9}', ""])
def test_a_damaged_count_starts_again_and_is_a_problem_for_that_day(profile, day_file, damage, monkeypatch):
    day_file.write_text(damage)
    assert "is damaged" in told(profile)
    assert requests_let_out(profile) == 3 and json.loads(day_file.read_text())["tokens"] == 300
    assert "lacks some of today's use" in told(profile) and held(profile, code=1) == "partly"
    monkeypatch.setattr(days, "today", lambda: "2099-01-01")
    assert not told(profile)


def test_on_a_full_disk_the_count_goes_on_in_memory_and_is_saved_later(profile, day_file, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(counts.FileStore, "put", no_space)
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        assert requests_let_out(profile) == 3
        assert "is full" in told(profile)
    profile.write("limits: {tokens_per_day: 900}")
    Turn(profile).request(100)
    assert json.loads(day_file.read_text())["tokens"] == 400 and not told(profile) and held(profile) == "stop"


def test_with_another_users_file_the_count_goes_on_in_memory(profile, day_file, monkeypatch):
    day_file.write_text('{"tokens": 7}')
    if os.geteuid() == 0:
        os.chown(day_file, 4242, 4242)
    day_file.chmod(0)
    real_open = os.open

    def as_the_owner_of_the_home(path, *args):  # root may open any file
        if path == str(day_file):
            raise PermissionError(13, "Permission denied")
        return real_open(path, *args)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", as_the_owner_of_the_home)
        assert requests_let_out(profile) == 3
    assert "cannot be written" in told(profile)
    day_file.unlink()
    assert not told(profile)
