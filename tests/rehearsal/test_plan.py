"""What a rehearsal finds, refuses and sets up before any trial runs."""

import json

import pytest

from hermes_eval.rehearsal import arms, recordings
from hermes_eval.rehearsal.finding import find_job
from hermes_tool_policy.common.homes import Home
from tests.answers.stores import HOUR, NOW, Operator, record
from tests.suites.helpers import write
from tests.support.stores import State

from .helpers import run_rehearse

HINT = "[IMPORTANT: You are running as a scheduled cron job. Say [SILENT] if so.]\n\n"
DATA = "## Script Output\nThe data.\n\n```\nload is 0.4\n```\n\n"
PROMPT = "Check the hosts, like so:\n```\nuptime\n```\n\nBe brief."


def store_job(home, prompt=PROMPT, **entry):
    """Store three runs of a daily job. The first has no transcript, and the second ended in a call."""
    me, state = Operator(home), State(home)
    job = {"id": "abc123", "name": "hosts", "prompt": prompt, "schedule": {"kind": "cron", "expr": "0 7 * * *"}}
    write(home, "cron/jobs.json", {"jobs": [job | {"deliver": "telegram"} | entry]})
    of_job = {"platform": "cron", "agent_type": "cron:hosts", "job_id": "abc123"}
    me.store([record(ago * HOUR, run_id=f"r{ago}", session_id=f"s{ago}", **of_job) for ago in (3, 2, 1)])
    request = json.dumps([{"id": "c", "function": {"name": "terminal", "arguments": '{"command": "uptime"}'}}])
    for ago in (2, 1):
        at = NOW - ago * HOUR + 1
        state.session(f"s{ago}", at)
        state.message(f"s{ago}", at, "user", HINT + DATA + PROMPT)
        state.message(f"s{ago}", at + 1, "assistant", "", tool_calls=request)
    state.message("s1", at + 2, "tool", '{"output": "up", "exit_code": 0}', tool_call_id="c")
    state.message("s1", at + 3, "assistant", "All hosts are up.")
    return me


def load(home):
    return recordings.load(Home(home), find_job(Home(home), "hosts"), 8)


def test_a_run_with_no_whole_transcript_is_left_out_and_named(tmp_path):
    store_job(tmp_path)
    recorded = load(tmp_path)
    assert [one.run.run_id for one in recorded.recordings] == ["r1"] and recorded.runs_per_week == 7
    assert [left["run_id"] for left in recorded.left_out] == ["r3", "r2"]
    assert "pruned" in recorded.left_out[0]["why"] and "middle of a tool call" in recorded.left_out[1]["why"]


@pytest.mark.parametrize("today", [PROMPT, "Check the hosts, like so:"])
def test_a_trials_job_has_the_recorded_data_and_nothing_that_runs_or_delivers(tmp_path, today):
    store_job(tmp_path, today, script="probe.py", monitor_url="http://127.0.0.1:9/", context_from=["ff"])
    recorded = load(tmp_path)
    assert (recorded.recordings[0].data_before, recorded.recordings[0].data_after) == (DATA, "")
    assert set(recorded.cron) == {"id", "name", "prompt", "schedule", "deliver", "enabled"}
    assert (recorded.cron["deliver"], recorded.cron["prompt"]) == ("local", today)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["host"], "hosts"),
        (["hosts", "--prompt", "missing.md"], "no such file"),
        (["hosts", "--model", ""], "--model: expected a value"),
        (["hosts", "--provider", "zai", "--base-url", "http://127.0.0.1:9/v1"], "not both"),
        (["hosts", "--hermes", "/nowhere/hermes"], "not an executable file"),
    ],
)
def test_a_mistake_is_named(tmp_path, words, cause):
    assert cause in store_job(tmp_path).refused("rehearse", *words)


def test_a_job_with_no_model_is_refused(tmp_path):
    assert "only runs a script" in store_job(tmp_path, script="a.sh", no_agent=True).refused("rehearse", "hosts")


def test_each_arm_gets_its_own_key_and_a_price_comes_from_hermes(hermes, monkeypatch):
    store_job(hermes.home, model="pinned-to-the-job")
    write(hermes.home, ".env", "ANTHROPIC_API_KEY=key-of-anthropic\n")
    monkeypatch.setenv("HERMES_EVAL_API_KEY", "key-of-the-candidate")

    def setups(**candidate):
        given = (arms.Candidate(**candidate), str(hermes.executable), arms.Confinement())
        return [arm.agent.setup for arm in arms.set_up(Home(hermes.home), load(hermes.home), *given)]

    current, candidate = setups(model="local", base_url="http://127.0.0.1:9/v1")
    assert (current.model, current.secrets, candidate.secrets) == ("pinned-to-the-job", ["x"], ["key-of-the-candidate"])
    monkeypatch.delenv("HERMES_EVAL_API_KEY")
    _, candidate = setups(model="claude-sonnet-4-5", provider="anthropic")
    assert (candidate.base_url, candidate.secrets) == (None, ["key-of-anthropic"])

    write(hermes.home, "eval/config.yaml", "prices: {pinned-to-the-job: {input: 0, output: 0}}")
    flags = ["hosts", "--model", "claude-sonnet-4-5", "--provider", "anthropic", "--dry-run", "--json"]
    assert json.loads(run_rehearse(hermes, *flags).stdout)["estimated_cost"] > 0
