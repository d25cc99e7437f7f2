"""`coverage`, its draft, and `replay`."""

import json

from hermes_tool_policy.common import yamlfile
from tests.support.schemas import validate


def record_runs(profile, count, first=0):
    for number in range(first, first + count):
        ids = {"session_id": f"s{number // 2}", "task_id": f"t{number}", "turn_id": f"turn{number}"}
        profile.call("read_file", {"path": "~/site/a.md"}, **ids)
        profile.call("write_file", {"path": f"~/site/[docs]/{number}/a.md"}, session_id="", task_id=f"t{number}")


def replay(profile, text):
    draft = profile.user / "draft.yaml"
    draft.write_text(text)
    return profile.json("replay", draft)


def test_coverage_says_yes_only_when_settled_and_complete(profile):
    assert not profile.json("coverage")["safe_to_deny"] and "no calls" in profile.command("coverage").output
    profile.write("tools: {read_file: allow}", "describe")
    record_runs(profile, 3)
    profile.call("todo", turn_id="turn2")
    profile.call("todo_list", turn_id="turn2")
    record_runs(profile, 19, first=3)
    found = profile.json("coverage")
    assert (found["runs"], found["calls"], found["missing"]) == (22, 46, ["write_file", "todo_list"])
    assert found["last_new_tool"] == {"tool": "todo_list", "ts": profile.decisions()[6]["ts"], "runs_since": 19}
    assert "there have been 19" in profile.command("coverage").output
    record_runs(profile, 1, first=22)
    assert "missing" in profile.json("coverage")["verdict"]
    profile.manifest.write_text(profile.command("coverage", "--draft").stdout)
    assert profile.json("coverage")["safe_to_deny"]


def test_coverage_says_no_while_a_scheduled_job_has_not_been_seen(profile):
    jobs = [
        {"id": "a1", "name": "hourly"},
        {"id": "b2", "name": "weekly\nbackup"},
        {"id": "c3", "name": "mail with --password hunter22"},
        {"id": "d4", "name": "paused", "enabled": False, "state": "paused"},
        {"id": "e5", "name": "script", "no_agent": True},
    ]
    (profile.home / "cron").mkdir()
    (profile.home / "cron" / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    profile.write("tools: {read_file: allow}", "observe")
    for hour in range(22):
        profile.call("read_file", session_id=f"cron_a1_20260101_{hour:02}0000")
    profile.hooks["pre_api_request"](session_id="cron_b2_20260101_000000")  # it got no reply
    found = profile.json("coverage")
    assert not found["safe_to_deny"] and [job["id"] for job in found["unseen_jobs"]] == ["b2", "c3"]
    for flags in ([], ["--draft"]):
        printed = profile.command("coverage", *flags).output
        assert "weekly backup (b2)" in printed and "hunter22" not in printed
    assert "Safe to deny? No: 2 scheduled jobs" in profile.command("coverage").output
    profile.call("read_file", session_id="cron_b2_20260102_000000")
    profile.hooks["post_api_request"](session_id="cron_c3_20260102_000000")  # it needs no tool
    assert profile.json("coverage")["safe_to_deny"]
    (profile.home / "cron" / "jobs.json").write_text("{")
    assert "jobs.json cannot be read" in profile.json("coverage")["verdict"]


def test_the_draft_allows_what_ran_keeps_the_denies_and_nothing_more(profile):
    profile.write(r"tools: {cronjob: deny, read_file: {paths: {never: ~/.ssh}, deny_args: {x: ['\b\"']}}}", "observe")
    record_runs(profile, 12)
    for tool in ("cronjob_manage", "kanban_show", "odd*: #name", "null"):
        profile.call(tool)
    text = profile.command("coverage", "--draft").stdout
    validate("policy", yamlfile.parse(text.encode(), "draft").data())
    result = replay(profile, text)
    assert [call["tool"] for call in result["blocked"]] == ["cronjob_manage"] and not result["cannot_judge"]
    profile.manifest.write_text(text.replace("observe", "enforce"))
    assert profile.rule("write_file", path="~/site/a.md") and profile.rule("read_file", path="~/.ssh/id")
    assert profile.rule("web_search") and profile.rule("odder: #name") and not profile.rule("kanban_complete")


def test_replay_sorts_calls_into_blocked_allowed_and_not_judged(profile):
    profile.write("", "describe")
    calls = [
        ("terminal", {"command": "git status"}),
        ("terminal", {"command": "TOKEN=abc git push"}),
        ("terminal", {"command": "true\ngit push"}),
        ("terminal", {"command": "make all\nclean"}),
        ("write_file", {"path": "~/site/a.md", "content": "TODO"}),
        ("write_file", {"path": "~/a.md", "content": "TODO"}),
        ("write_file", {"path": "a.md"}),
        ("search_files", {"path": "~/site"}),
    ]
    for number, (tool, args) in enumerate(calls):
        profile.call(tool, args, session_id=f"s{number}")
    log = profile.log.read_bytes()
    result = replay(
        profile,
        "tools:\n  terminal: {deny_args: {command: ['git push', 'all$']}}\n  search_files: {paths: {never: .env}}\n"
        "  write_file: {paths: {within: ~/site}, deny_args: {content: TODO}}",
    )
    assert [(call["session_id"], call["rule"]) for call in result["blocked"]] == [
        ("s1", "tools.terminal.deny_args.command"),
        ("s5", "tools.write_file.paths.within"),
        ("s6", "tools.write_file.paths"),
    ]
    assert [call["session_id"] for call in result["cannot_judge"]] == ["s2", "s3", "s4", "s7"]
    assert [run["session_id"] for run in result["blocked_runs"]] == ["s1", "s5", "s6"] and result["allowed"] == 1
    printed = profile.command("replay", profile.user / "draft.yaml").output
    assert "Would block 3 of 8 calls, in 3 of 8 runs" in printed and "does not keep content" in printed
    assert "leaving 4 other runs in doubt" in printed and result["blocked"][2]["unresolved_paths"] == ["a.md"]
    assert profile.log.read_bytes() == log


def test_lines_with_few_keys_are_counted_and_not_guessed_at(profile):
    lines = [
        {"ts": "2020-01-01T00:00:00+02:00", "session_id": "a", "tool": "write_file", "paths": ["/etc/a"]},
        {"ts": 7, "session_id": "a", "tool": "write_file"},
        {"session_id": "b", "tool": "terminal", "paths": [], "args": 1},
        {"tool": "write_file", "paths": ["relative"]},
        {"tool": None},
    ]
    profile.log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    result = replay(profile, "tools: {write_file: {paths: {within: /srv}}, terminal: {deny_args: {command: x}}}")
    assert (result["calls"], result["runs"], len(result["blocked"]), len(result["cannot_judge"])) == (4, 2, 1, 3)
    assert "over 2 runs" in profile.command("coverage").output and profile.json("coverage", "--days", 1)["calls"] == 0
    assert "within" not in profile.command("coverage", "--draft").output


def test_turns_without_ids_are_told_apart_by_their_first_request(profile):
    stamps = [f"2026-01-01T00:00:0{second}+00:00" for second in range(6)]
    start = {"event": "pre_api_request", "api_call_count": 1, "task_id": "t", "session_id": "s"}
    (profile.folder / "metrics.jsonl").write_text("".join(json.dumps({**start, "ts": ts}) + "\n" for ts in stamps[::3]))
    profile.log.write_text("".join(json.dumps({"tool": "todo", "task_id": "t", "ts": ts}) + "\n" for ts in stamps))
    assert profile.json("coverage")["runs"] == 2 and profile.decisions()[0]["session_id"] == "s"


def test_the_draft_allows_what_ran_under_observe_but_not_what_was_always_blocked(profile):
    profile.write("defaults: {write: deny}", "observe")
    profile.call("write_file", {"path": "~/site/a.md"})
    profile.write("defaults: {write: deny}")
    profile.call("terminal")
    profile.call("write_file", {"path": "~/a.md"})
    entries = yamlfile.parse(profile.command("coverage", "--draft").stdout_bytes, "draft").data()["tools"]
    assert entries["terminal"]["action"] == "deny"
    assert entries["write_file"] == {
        "access": "write",
        "action": "allow",
        "paths": {"within": [f"{profile.user}/site"]},
    }


def test_the_draft_is_no_looser_than_the_globs_that_it_replaces(profile):
    profile.write("tools: {'*_file': {paths: {within: [/srv, /opt/a]}}, 'read_*': {paths: {within: [/srv/a, /opt]}}}")
    profile.call("read_file", {"path": "/srv/a/b"})
    entries = yamlfile.parse(profile.command("coverage", "--draft").stdout_bytes, "draft").data()["tools"]
    assert entries["read_file"]["paths"] == {"within": ["/opt/a", "/srv/a"]}


def test_a_turn_outlasts_compression_but_a_plain_turn_number_belongs_to_its_session(profile):
    lines = [{"session_id": session, "task_id": "t", "turn_id": "a:t:844a3c19"} for session in "ab"]
    lines += [{"session_id": session, "turn_id": "1"} for session in "cd"] + [{"ts": 1798000000.5}, {}]
    profile.log.write_text("".join(json.dumps({"tool": "todo", **line}) + "\n" for line in lines))
    found = profile.json("coverage")
    assert (found["runs"], found["calls_without_run"]) == (3, 2)
    assert found["tools"][0]["last_seen"] == "2026-12-23T04:26:40.500+00:00"
