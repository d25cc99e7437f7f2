"""From a stored run to a task."""

import json

import pytest

from hermes_tool_policy.common import yamlfile
from tests.answers.stores import HOUR, NOW, TOOL_ERRORS, Operator, ended, record
from tests.support.programs import BIN
from tests.support.scripted_model import Call, Reply, use
from tests.support.stores import State

from .helpers import checked, command, statuses, write

KEY = "sk-" + "a1" * 16
CRON = {"platform": "cron", "agent_type": "cron:Daily digest"}


@pytest.fixture
def me(tmp_path):
    (tmp_path / "home").mkdir()
    return Operator(tmp_path / "home")


def store_run(me, prompt, calls=(), earlier=(), **fields):
    """Store a run with its transcript. A call is a tool, its arguments and its result."""
    run = record(**fields)
    me.store([*earlier, run])
    state, session, at = State(me.home), run["session_id"], NOW - HOUR + 1
    state.session(session, at)
    state.message(session, at, "user", prompt)
    for tool, arguments, result in calls:
        at += 1
        request = {"id": tool, "function": {"name": tool, "arguments": json.dumps(arguments)}}
        state.message(session, at, "assistant", "", tool_calls=json.dumps([request]))
        state.message(session, at, "tool", json.dumps(result), tool_call_id=tool)
    state.message(session, at, "assistant", "Done.")


def drafted(me):
    """Return the draft's text and its task, once it has passed a dry run."""
    path = me.home / "evals" / "e.yaml"
    me.run("draft-task", "last", "--out", path)
    me.run("run", "--eval", "e", "--evals-dir", path.parent, "--dry-run")
    assert me.text("draft-task", "last") == path.read_text()
    return path.read_text(), yamlfile.load(path).data()["tasks"][0]


def test_graders_guard_against_errors_and_denied_calls_and_keys_are_masked(me):
    write(me.home, ".env", "SHOP_TOKEN=plain-words-only\nDB_PASS='two words&more'\nCITY=Trondheim\n")
    write(me.home, "config.yaml", {"model": {"api_key": "the-models-own"}})
    calls = [
        ("read_file", {"path": "a.md\ntasks: 1"}, {"content": "x"}),
        ("web_extract", {"urls": []}, {"error": "timed out"}),
        ("terminal", {"command": f"deploy.sh plain-words-only {KEY}"}, {"error": "BLOCKED: no"}),
        ("mcp_shop_list", {}, {"result": "none"}),
    ]
    store_run(me, f"Use {KEY} or plain-words-only, two words&more, the-models-own, Trondheim.", calls, **TOOL_ERRORS)

    text, task = drafted(me)

    assert task["input"] == "Use <secret> or <secret>, <secret>, <secret>, Trondheim.\n" and KEY not in text
    assert task["toolsets"] == ["file", "terminal", "web"]
    assert task["grading"]["deterministic"] == [
        "outcome == completed",
        "tool_calls >= 1",
        {"forbid_tool": {"name": "web_extract", "ok": False}},
        {"forbid_tool": {"name": "terminal", "args": {"command": r"^deploy\.sh"}}},
    ]
    todo = " ".join(line for line in text.splitlines() if line.startswith("# TODO: "))
    assert "mcp_shop_list" in todo and "masked keys" in todo
    assert [call["tool"] for call in task["tape"]["calls"]] == ["read_file", "web_extract", "mcp_shop_list"]
    assert task["tape"]["calls"][0]["arguments"] == {"path": "a.md\ntasks: 1"}
    assert "not overwritten" in me.refused("draft-task", "last", "--out", me.home / "evals" / "e.yaml")


def test_a_cron_job_that_did_nothing_must_do_what_it_is_expected_to_and_usually_does(me):
    me.configure('agent_types: {"cron:Daily digest": {expect: {tools: [web_search], min_tool_calls: 2}}}')
    prompt = '[IMPORTANT: The user has invoked the "digest" skill, so follow it.]\n\nOLD TEXT\n\n'
    prompt += "[IMPORTANT: You are running as a scheduled cron job. Say [SILENT] if so.]\n\nWrite the digest."
    earlier = [record(days * 24 * HOUR, tools={"read_file": 3, "web_search": 1}, **CRON) for days in (1, 2, 3)]
    store_run(me, prompt, earlier=earlier, tools={}, **CRON)

    _, task = drafted(me)

    assert task["id"].startswith("daily-digest-") and task["toolsets"] == ["file", "skills", "web"]
    assert task["input"] == "First load these skills, and follow them: digest.\n\nWrite the digest.\n"
    expected = [{"expect_tool": {"name": name, "ok": True}} for name in ("web_search", "read_file")]
    loads = {"expect_tool": {"name": "skill_view", "args": {"name": "(^|[/:])digest$"}, "ok": True}}
    assert task["grading"]["deterministic"] == ["outcome == completed", loads, *expected, "tool_calls >= 3"]


def test_a_task_from_a_job_whose_skill_was_missing_fails_until_the_skill_is_there(hermes, tmp_path):
    hermes.model.script("production", Reply("Nothing to say."), match="Stamp the digest")
    for name in ("before", "after"):
        loads = use(Call("skill_view", {"name": "stamps"}))
        hermes.model.script(name, loads, Reply("Nothing to say."), match="follow them: stamps")
    job = hermes.cron_job("digest", "Stamp the digest.")
    hermes.command("cron", "edit", job, "--skill", "stamps")
    hermes.fire(job)
    hermes.execute(BIN / "hermes-eval", "collect")
    hermes.execute(BIN / "hermes-eval", "draft-task", "last", "--out", tmp_path / "evals" / "e.yaml")
    suite = command(hermes, tmp_path / "evals", "--eval", "e", "--like-profile", "--no-retry", "--json")

    before = checked(hermes.execute(*suite).stdout)
    write(hermes.home, "skills/stamps/SKILL.md", "---\nname: stamps\ndescription: Stamps.\n---\nUse `date`.\n")
    after = checked(hermes.execute(*suite).stdout)

    assert (before["results"][0]["status"], after["results"][0]["status"]) == ("FAIL", "PASS")


def test_a_bundle_is_loaded_by_its_skills(me):
    prompt = '[IMPORTANT: The user has invoked the "news" skill bundle, loading 2 skills together.]\n\nBundle: news\n'
    prompt += "Skills loaded: fetch, digest\nSkills missing (skipped): post\n\n"
    store_run(me, f"{prompt}[IMPORTANT: You are running as a scheduled cron job. Say so.]\n\nGo.", **CRON)
    assert drafted(me)[1]["input"] == "First load these skills, and follow them: fetch, digest, post.\n\nGo.\n"


def test_a_worker_gets_its_card_and_the_budget_that_it_ran_out_of(me):
    shown = ("kanban_show", {}, {"task": {"title": "Fix it", "body": "In a.py."}})
    store_run(me, "work kanban task t_1", [shown], **ended("out_of_budget"))
    _, task = drafted(me)
    assert (task["input"], task["max_turns"]) == ("Fix it\n\nIn a.py.\n", 4)


def test_a_regression_gets_a_limit_between_the_usual_and_the_bad(me):
    store_run(me, "Go.", regressions=[{"metric": "api_calls", "value": 12, "median": 4}], degraded=True)
    assert drafted(me)[1]["grading"]["deterministic"][1:] == ["degraded == false", "api_calls <= 8"]


@pytest.mark.parametrize(
    "prompt", ["null", "a:\n  - b\n\n---\n# c", "\x1b[31mred\u2028\x85\ttab  end", "größe 😀 'x\""]
)
def test_any_prompt_stays_text(me, prompt):
    store_run(me, prompt)
    text, task = drafted(me)
    assert task["input"].strip() == prompt and "\x1b" not in text


def test_a_prompt_past_the_limit_is_cut_and_marked(me):
    store_run(me, "größe " * 30_000)
    assert "lost its middle" in drafted(me)[0]


def test_a_tape_keeps_the_types_of_arguments_and_fits_in_an_eval_file(me):
    arguments = {"query": "007", "limit": 5, "on": "yes", "deep": {"list": [True, None, 1.5]}, "text": "\x1b größe\n"}
    long = [("read_file", {"path": f"{n}.txt"}, {"content": "größe 😀\n" * 9000}) for n in range(9)]
    store_run(me, "Go.", [("web_search", arguments, {"result": "none"}), *long])
    text, task = drafted(me)
    assert task["tape"]["calls"][0]["arguments"] == arguments and "The tape was too long" in text


def test_a_run_without_a_transcript_is_refused(me):
    me.store([record()])
    assert "state.db" in me.refused("draft-task", "last")


def test_a_failed_production_run_becomes_a_task_that_fails_until_the_fix(hermes, tmp_path):
    """The scripts stand for a model that guesses a wrong command until its SOUL names the right one."""
    wrong, right = (use(Call("terminal", {"command": line})) for line in ("mkdigest --all", "date"))
    for name in ("production", "before"):
        hermes.model.script(name, wrong, Reply("It did not work."), match="Stamp the digest")
    hermes.model.script("after", right, Reply("Here is the stamp."), match="Stamp the digest")
    hermes.fire(hermes.cron_job("digest", f"Stamp the digest. The key is {KEY}"))
    hermes.execute(BIN / "hermes-eval", "collect")
    (run,) = map(json.loads, (hermes.home / "eval" / "eval.jsonl").read_text().splitlines())
    assert run["failed"]

    done = hermes.execute(BIN / "hermes-eval", "draft-task", run["run_id"], "--out", tmp_path / "evals" / "e.yaml")
    assert done.returncode == 0, done.stderr
    suite = command(hermes, tmp_path / "evals", "--eval", "e", "--no-retry", "--json")
    before = checked(hermes.execute(*suite).stdout)
    write(hermes.home, "SOUL.md", "Stamps come from `date`.")
    after = checked(hermes.execute(*suite).stdout)

    task_id = f"digest-{run['run_id'][:8]}"
    assert (statuses(before), statuses(after)) == ({task_id: "FAIL"}, {task_id: "PASS"})
    assert "mkdigest" in before["results"][0]["detail"]
    assert after["results"][0]["input"] == "Stamp the digest. The key is <secret>"
    assert "Stamps come from" in hermes.model.served("after")[0].request["messages"][0]["content"]
