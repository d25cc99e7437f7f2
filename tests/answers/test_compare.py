import itertools
import json
import random
import shlex
import stat

import pytest

from benchmarks.verdicts import SCENARIOS, share
from hermes_eval.reports.statistics import rate_tails, ratio_change
from tests.support.programs import run
from tests.support.schemas import validate

from .stores import DAY, HOUR, NOW, ended, record, stamp, write


def arm(after, runs=20, tokens=10_000, seed=0, **fields):
    """Runs before or after `--at 5d`, with 15% noise."""
    rng = random.Random(f"{after} {runs} {tokens} {seed}")
    first = 4 * DAY if after else 9 * DAY
    return [
        record(first - index * 600, **{"input_tokens": tokens and round(tokens * rng.gauss(1, 0.15)), **fields})
        for index in range(runs)
    ]


def rows(answer):
    return {row["metric"]: row for row in answer["metrics"]}


IDLE = {"tool_calls": 0, "api_calls": 1, "wall_s": 5}
NOT_DONE = {"failed": True, "failed_reasons": ["card_left_open"]}
CASES = {
    "no more work": ("worse", arm(0, tool_calls=7), arm(1, tokens=2000, **IDLE)),
    "no more work, in few runs": ("worse", arm(0, 6, tool_calls=7), arm(1, 6, 2000, **IDLE)),
    "no more work in one job, and a saving in another": (
        "mixed",
        *(arm(0), arm(0, agent_type="b"), arm(1, tokens=2000, **IDLE), arm(1, tokens=5000, agent_type="b")),
    ),
    "a saving in a job that never needed a tool": ("better", arm(0, **IDLE), arm(1, tokens=5000, **IDLE)),
    "a saving, and some runs that do no work": ("mixed", arm(0), arm(1, 15, 6000), arm(1, 5, 500, **IDLE)),
    "jobs not done": ("worse", arm(0), arm(1, tokens=2000, **NOT_DONE)),
    "a saving, and some jobs not done": ("mixed", arm(0), arm(1, 15, 6000), arm(1, 5, **NOT_DONE)),
    "jobs not done that crash instead": ("no_clear_change", arm(0, **NOT_DONE), arm(1, **ended())),
    "a job that stops failing as it stops working": ("mixed", arm(0, tool_calls=7, **ended()), arm(1, **IDLE)),
    "a job without tools that stops failing": ("better", arm(0, **IDLE, **ended()), arm(1, **IDLE)),
    "a job that stops failing": ("better", arm(0, **ended()), arm(1)),
    "a rise in a job that was renamed": (
        "worse",
        *(arm(0, agent_type="cron:old", job_id="a1"), arm(1, tokens=20_000, agent_type="cron:new", job_id="a1")),
    ),
    "a rise": ("worse", arm(0), arm(1, tokens=13_000)),
    "a fall": ("better", arm(0), arm(1, tokens=7000)),
    "a rise and a fall": ("mixed", arm(0), arm(1, tokens=15_000, wall_s=30)),
    "nothing": ("no_clear_change", arm(0), arm(1)),
    "identical runs": ("no_clear_change", arm(0, input_tokens=5), arm(1, input_tokens=5)),
    "a change too small to matter": ("no_clear_change", arm(0), arm(1, wall_s=61)),
    "three runs": ("not_enough_data", arm(0, 200), arm(1, 3, tokens=90_000)),
    "no runs after": ("not_enough_data", arm(0)),
    "no job in common": ("not_enough_data", arm(0), arm(1, tokens=90_000, profile="docs")),
    "tokens no longer reported": ("no_clear_change", arm(0), arm(1, tokens=None)),
    "calls where there were none": ("worse", arm(0, tool_calls=0), arm(1, tool_calls=9)),
    "another mix of jobs": (
        "no_clear_change",
        *(arm(0, 40), arm(0, 8, 90_000, agent_type="big"), arm(1, 8), arm(1, 40, 90_000, agent_type="big")),
    ),
    "another mix of failing jobs": (
        "no_clear_change",
        *(arm(0, 40), arm(0, 8, agent_type="bad", **ended()), arm(1, 8), arm(1, 40, agent_type="bad", **ended())),
    ),
    "jobs that move apart": (
        "mixed",
        *(arm(0), arm(0, agent_type="b"), arm(1, tokens=20_000), arm(1, tokens=5000, agent_type="b")),
    ),
    "runs that die early": ("worse", arm(0), arm(1, 6), arm(1, 14, 500, wall_s=2, api_calls=1, **ended())),
    "all runs die": ("worse", arm(0), arm(1, tokens=500, wall_s=2, **ended())),
    "cheap survivors": ("no_clear_change", arm(0), arm(1, 15, 6000), arm(1, 5, **ended())),
    "costly reviews": (
        "no_clear_change",
        arm(0),
        arm(1),
        arm(0, agent_type="review"),
        arm(1, 20, 90_000, agent_type="review"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_verdicts(me, case):
    verdict, *arms = CASES[case]
    me.store(itertools.chain(*arms))
    assert me.json("compare", "--at", "5d")["verdict"] == verdict
    gate = me.text("compare", "--at", "5d", "--fail-if-worse", code=int(verdict in ("worse", "mixed")))
    assert gate.splitlines()[-1] == f"verdict: {verdict}"


def test_a_row_has_sizes_medians_and_an_interval_around_the_true_change(me):
    me.store([*arm(0), *arm(1, 25, 13_000), *arm(1, 2, None)])
    row = rows(me.json("compare", "--at", "5d"))["input_tokens"]
    assert (row["n_before"], row["n_after"], row["finding"]) == (20, 25, "worse")
    assert (row["before"], row["after"]) == pytest.approx((10_000, 13_000), rel=0.1)
    assert 0 < row["interval"][0] < min(0.3, row["change"]) < max(0.3, row["change"]) < row["interval"][1] < 0.7


def test_the_same_data_gives_the_same_answer_in_any_order_and_process(me):
    runs = [*arm(0), *arm(0, agent_type="b"), *arm(1, 300, 11_000), *arm(1, agent_type="b")]
    answers = set()
    for seed in ("1", "2"):
        random.Random(seed).shuffle(runs)
        me.store(runs)
        command = ["compare", "--json", "--at", stamp(NOW - 5 * DAY), "--home", me.home]
        answers.add(run("hermes-eval", *command, env={"PYTHONHASHSEED": seed}).stdout)
    assert len(answers) == 1


def test_tool_count_and_input_size_come_from_the_metrics_file(me):
    before, after = arm(0), arm(1)
    me.store(before + after)
    assert "tool_count" not in rows(me.json("compare", "--at", "5d"))
    request = {"schema": 1, "event": "pre_api_request"}
    lines = [
        request
        | {"ts": run["started_at"], "session_id": run["session_id"], "tool_count": n, "approx_input_tokens": 99 * n}
        for n, runs in ((40, before), (10, after))
        for run in runs
    ]
    write(me.home / "tool-policy" / "metrics.jsonl", lines)
    found = rows(me.json("compare", "--at", "5d"))
    assert (found["tool_count"]["before"], found["tool_count"]["after"]) == (40, 10)
    assert (found["approx_input_tokens"]["change"], found["approx_input_tokens"]["finding"]) == (-0.75, "better")


def test_models(me):
    me.store([*arm(0), *arm(1, models=["hosted"], wall_s=20), *arm(1, 3, models=["local", "hosted"])])
    answer = me.json("compare", "--models", "local", "Hosted")
    assert (answer["verdict"], [side["runs"] for side in answer["arms"]]) == ("better", [20, 20])
    assert "3 runs that changed model" in answer["notes"][0]
    assert me.json("compare", "--models", "hosted", "local")["verdict"] == "worse"
    assert "did you mean 'hosted'" in me.refused("compare", "--models", "local", "hostd")
    assert me.json("compare", "--models", "local", "hosted", "--until", "6d")["verdict"] == "not_enough_data"
    assert "two different" in me.refused("compare", "--models", "local", "LOCAL")
    assert "not both" in me.refused("compare", "--models", "a", "b", "--at", "1d")


def test_models_that_live_in_different_profiles(me):
    me.store([*arm(0), *arm(1, models=["hosted"], wall_s=20, profile="cloud")])
    assert "add --across-profiles" in me.text("compare", "--models", "local", "hosted")
    assert me.json("compare", "--models", "local", "hosted", "--across-profiles")["verdict"] == "better"


@pytest.mark.parametrize("other", [{"agent_type": "cron:it's mail"}, {"profile": "cloud"}])
def test_models_that_did_different_jobs_get_a_command_that_works(me, other):
    runs = [*arm(0), *arm(1, 25, models=["hosted"], wall_s=20, **other)]
    me.store(runs)
    answer = me.json("compare", "--models", "local", "hosted", "--since", "30d")
    assert "only local did them: cli, 20 runs." in answer["notes"][0] and "only hosted did" in answer["notes"][1]
    assert answer["command"] in me.text("compare", "--models", "local", "hosted", "--since", "30d")

    if "agent_type" in other:
        assert "Let local do cron:it's mail" in answer["notes"][2]
        me.store([*runs, *arm(0, **other)])
    words = shlex.split(answer["command"])
    assert "30d" in words and me.json(*words[1:])["verdict"] == "better"


def test_each_arm_ends_at_the_neighbouring_mark(me):
    periods = [(12 * DAY, 60, 9000), (8 * DAY, 20, 24_000), (4 * DAY, 20, 15_000)]
    me.store(record(ago - n * 600, input_tokens=tokens + n) for ago, runs, tokens in periods for n in range(runs))
    me.run("mark", "long", "--at", "9d")
    me.run("mark", "short", "--at", "5d")

    last = me.json("compare")
    assert (last["verdict"], round(rows(last)["input_tokens"]["change"], 2)) == ("better", -0.37)
    assert [[mark["text"] for mark in side["ends_at"]] for side in last["arms"]] == [["long"], []]
    assert "begins at the mark 'long'" in me.text("compare")

    def sizes(*flags):
        return [side["runs"] for side in me.json("compare", *flags)["arms"]]

    assert sizes("--since", "30d") == [80, 20]
    assert sizes("--at", "long") == sizes("--at", "long", "--since", "30d") == [60, 20]
    assert sizes("--at", "long", "--until", "1h") == [60, 40]
    assert sizes("--at", "110h") == [20, 20]  # no run lies between this and 'short'


def test_a_mark_of_one_profile_ends_only_that_profiles_arm(me):
    me.store([*arm(0), *arm(1), *arm(0, profile="docs"), *arm(1, profile="docs")])
    me.run("mark", "docs only", "-p", "docs", "--at", stamp(NOW - 9 * DAY + 9.5 * 600))
    answer = me.json("compare", "--at", "5d")
    assert {job["profile"]: job["n_before"] for job in answer["agent_types"]} == {"default": 20, "docs": 10}


def test_marks(me):
    me.store([*arm(0), *arm(1, tokens=20_000), *arm(0, profile="docs"), *arm(1, profile="docs")])
    assert "--at" in me.refused("compare")
    assert "needs a text" in me.refused("mark", " ")
    me.run("mark", "Longer SOUL", "--at", "5d")
    file = me.home / "eval" / "marks.jsonl"
    file.write_text(file.read_text() + '{"torn')
    me.run("mark", "docs", "SOUL", "-p", "docs", "--at", "121h")
    me.run("mark", "undone")
    validate("mark", json.loads(file.read_text().splitlines()[-1]))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert [mark["text"] for mark in me.json("mark")] == ["docs SOUL", "Longer SOUL", "undone"]
    verdicts = [
        me.json("compare", "--at", typed)["verdict"] for typed in ("longer soul", "Longer", "docs SOUL", "last")
    ]
    assert verdicts == ["worse", "worse", "no_clear_change", "not_enough_data"]
    assert "several marks" in me.refused("compare", "--at", "soul")
    assert "'undone'" in me.refused("compare", "--at", "nothing like it")
    assert len(me.json("runs", "--since", "Longer SOUL", "--until", stamp(NOW - HOUR))) == 40


def test_a_mark_of_one_profile_among_several_chosen_ones(me):
    me.store([*arm(0), *arm(1, tokens=20_000), *arm(0, profile="docs"), *arm(1, profile="docs")])
    me.run("mark", "docs SOUL", "-p", "docs", "--at", "5d")
    me.run("mark", "elsewhere", "-p", "default", "--at", "121h")
    answer = me.json("compare", "--at", "docs SOUL", "-p", "docs", "-p", "default")
    assert (answer["verdict"], len(answer["notes"])) == ("no_clear_change", 1)


def test_the_example_change_is_worse(demo):
    answer = demo.json("compare", "--fail-if-worse", code=1)
    assert (answer["verdict"], rows(answer)["tool_count"]["after"]) == ("worse", 38)


def test_the_rank_interval_matches_an_enumeration_of_all_splits():
    values = [1.3**power for power in range(10)]
    splits = [(part, [v for v in values if v not in part]) for part in itertools.combinations(values, 4)]
    estimates = [ratio_change([split], 0.05) for split in splits]
    assert sum(estimate.low > 0 or estimate.high < 0 for estimate in estimates) == 8  # U <= 2, in both tails of 210


def test_the_rate_test_is_fishers_for_one_stratum():
    assert rate_tails([([1, 0, 0, 0], [1, 1, 1, 0])]) == pytest.approx((69 / 70, 17 / 70))
    assert rate_tails([([0], [1]), ([0], [1]), ([0], [1])])[1] == pytest.approx(1 / 8)


@pytest.mark.parametrize("scenario", [SCENARIOS[index] for index in (0, 5, 6, 8, 9, 14, 16, 18)], ids=lambda s: s.about)
@pytest.mark.slow
def test_simulated_error_rates(scenario):
    assert scenario.at_least <= share(scenario, 200) <= scenario.at_most
