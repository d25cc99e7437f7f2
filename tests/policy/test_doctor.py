"""The doctor's comparison of agent.log with decisions.jsonl."""

import json
from datetime import datetime, timedelta

from hermes_eval.doctor.hook import check
from hermes_tool_policy.common.homes import Home


def log_run(profile, session, minutes, tools=True, seen_by=None, ends=True, platform="cli"):
    """Log a run that starts so many minutes from now and, if a profile is given, its decision."""
    start = datetime.now() + timedelta(minutes=minutes)
    messages = [
        f"conversation turn: session={session} model=m provider=p platform={platform} history=0 msg='go'",
        "API call #1: model=m provider=p in=10 out=5 total=15 latency=1.0s",
        *["tool read_file completed (0.20s, 115 chars)"] * tools,
        "Turn ended: reason=text_response(finish_reason=stop) model=m api_calls=1/90 budget=1/90 tool_turns=1 "
        f"last_msg_role=assistant response_len=4 session={session}",
    ]
    (profile.home / "logs").mkdir(exist_ok=True)
    with (profile.home / "logs" / "agent.log").open("a") as log:
        for second, message in enumerate(messages if ends else messages[:-1]):
            log.write(
                f"{start + timedelta(seconds=second):%Y-%m-%d %H:%M:%S},000 INFO [{session}] run_agent: {message}\n"
            )
    if seen_by:
        (seen_by / "tool-policy").mkdir(parents=True, exist_ok=True)
        line = {"ts": (start + timedelta(seconds=1)).astimezone().isoformat(), "session_id": session, "tool": "x"}
        with (seen_by / "tool-policy" / "decisions.jsonl").open("a") as log:
            log.write(json.dumps(line) + "\n")


def findings(profile, level):
    return [finding.text for finding in check(Home(profile.home, "default")) if finding.level == level]


def test_only_silent_runs_with_tools_since_the_install_are_a_problem(profile):
    log_run(profile, "before", -10)
    assert findings(profile, "note") == ["no tool policy is set up"]
    profile.command("init")
    profile.command("install")
    log_run(profile, "chat", 1, seen_by=profile.home)
    log_run(profile, "talk", 2, tools=False)
    log_run(profile, "shared", 3, seen_by=profile.home / "profiles" / "other")
    assert not findings(profile, "problem") and "all 2 runs" in findings(profile, "ok")[0]
    log_run(profile, "chat", 4)
    (problem,) = findings(profile, "problem")
    assert "silent in 1 of 3 runs whose tools ran: chat." in problem
    log_run(profile, "later", 8 * 24 * 60, seen_by=profile.home)
    assert not findings(profile, "problem")


def test_a_manifest_that_was_never_wired_is_a_problem_but_an_uninstall_is_not(profile):
    profile.write("")
    log_run(profile, "unwatched", 1)
    assert "unwatched" in findings(profile, "problem")[0]
    profile.command("install")
    profile.command("uninstall")
    assert not findings(profile, "problem")
    profile.write("tools: [")
    assert "broken" in findings(profile, "problem")[0]


def test_a_call_for_which_hermes_could_not_start_the_shell_hook_is_a_problem(profile):
    profile.command("install", "--shell-hook")
    log_run(profile, "chat", 1, seen_by=profile.home)
    at = f"{datetime.now() + timedelta(minutes=1):%Y-%m-%d %H:%M:%S}"
    with (profile.home / "logs" / "agent.log").open("a") as log:
        for command in ("'/my venv/bin/hermes-tool-policy-hook'", "/bin/theirs"):
            log.write(f"{at},104 WARNING [chat] agent.shell_hooks: shell hook failed (event=pre_tool_call ")
            log.write(f"command={command}): 'utf-8' codec can't encode character\n")
    (problem,) = findings(profile, "problem")
    assert "times: 1" in problem and at in problem


def test_the_next_turn_does_not_vouch_for_one_that_was_killed(profile):
    profile.command("install")
    log_run(profile, "chat", 1, ends=False)
    log_run(profile, "chat", 2, seen_by=profile.home)
    assert "fired in 1 of 2 runs" in findings(profile, "ok")[0] and "silent in 1 run " in findings(profile, "note")[0]
