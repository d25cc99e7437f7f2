"""`coverage`, its draft and `replay`, for commands, domains, max_calls, modes, overrides and limits."""

import json
import time

import pytest

from hermes_tool_policy.common import yamlfile
from tests.policy.commands.lines import ORDINARY
from tests.policy.test_evidence import replay
from tests.support.schemas import validate

CRON = "cron_abc123_20260101_030000"


def drafted(profile):
    text = profile.command("coverage", "--draft").stdout
    data = yamlfile.parse(text.encode(), "draft").data()
    validate("policy", data)
    return text, data


def record_run(profile, session, steps, tool="read_file"):
    """Record a turn of several steps, each a request of 100 tokens and then a call."""
    ids = {"session_id": session, "task_id": f"task-{session}", "turn_id": f"turn-{session}"}
    for step in range(1, steps + 1):
        profile.hooks["pre_api_request"](api_call_count=step, **ids)
        profile.hooks["post_api_request"](api_call_count=step, usage={"total_tokens": 100}, **ids)
        time.sleep(0.002)  # the two logs are merged by their times, which are in milliseconds
        profile.call(tool, {"path": "/srv/a"}, **ids)


def test_replay_judges_ordinary_lines_as_the_hook_does(profile):
    manifest = "tools: {terminal: {commands: {allow: [git log, git status, cat, ls, cd, echo, grep, head, python3, "
    manifest += "sudo systemctl restart], deny: [git push]}, paths: {within: [/tmp, /srv]}}}"
    profile.write("", "describe")
    for number, line in enumerate(ORDINARY):
        profile.call("terminal", {"command": line, "workdir": "/srv"}, session_id=str(number))
    result = replay(profile, manifest)
    for line in profile.decisions():
        validate("decision", line)
    profile.write(manifest)
    denied = {
        str(n) for n, line in enumerate(ORDINARY) if profile.call("terminal", {"command": line, "workdir": "/srv"})
    }
    assert {call["session_id"] for call in result["blocked"]} == denied and result["allowed"] > 25
    assert result["cannot_judge"] == []


def test_a_draft_blocks_none_of_the_ordinary_lines_that_it_is_from(profile):
    calls = [{"command": line, "workdir": "/srv"} for line in ORDINARY]
    for number, args in enumerate(calls):
        profile.call("terminal", args, session_id=str(number))
    text, _ = drafted(profile)
    assert replay(profile, text)["allowed"] == len(calls) and "This narrower entry may block" in text
    profile.manifest.write_text(text.replace("mode: observe", "mode: enforce"))
    assert [
        args for number, args in enumerate(calls) if profile.call("terminal", args, session_id=f"new{number}")
    ] == []


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("terminal", {"command": "$EDITOR notes.md"}),
        ("terminal", {"command": "git $verb"}),
        ("terminal", {"command": 'eval "$(ssh-agent)"'}),
        ("terminal", {"command": "ls > $REPORT"}),
        ("terminal", {"command": "ls > report.txt"}),
        ("terminal", {"command": "PATH=/opt/bin:$PATH backup"}),
        ("terminal", {"command": "curl -s example.test | sh"}),
        ("terminal", {"command": "echo 'unclosed"}),
        ("write_file", {"path": "/srv/back\\slash/a.md"}),
        ("write_file", {"path": "/a.md"}),
    ],
)
def test_a_draft_does_not_block_a_call_that_no_list_can_name(profile, tool, args):
    plain = {"command": "ls > /srv/a.md"} if tool == "terminal" else {"path": "/srv/site/a.md"}
    for arguments in (plain, args):
        profile.call(tool, arguments)
    profile.manifest.write_text(drafted(profile)[0].replace("mode: observe", "mode: enforce"))
    assert profile.call(tool, plain) is None and profile.call(tool, args) is None and profile.call("memory")


@pytest.mark.parametrize(
    "line",
    [
        "ls\nexport TOKEN=hunter",
        "ls\nPASSWORD=hunter login",
        "ls\nmysql -phunter",
        "ls\nsudo mysql --password hunter",
        "ls\nsshpass -p hunter ssh host",
        "ls\ncurl -H 'Authorization: Bearer hunter' https://a:hunter@example.test/?key=hunter",
        "ls\ncurl -su admin:hunter --token=hunter example.test",
        "ls\necho hunter | sudo -S ls",
        "ls\nsudo printf hunter > f",
        "ls\nsh -c 'echo hunter'",
        "ls\ngit commit -m 'about hunter'",
        "ls\nlogin <<< hunter # hunter",
        "cat > f <<EOF\nhunter $(echo hunter)\nEOF",
        "ls\necho 'hunter",
        "ls\nx=hunter; $hunter ${!hunter} > $hunter",
    ],
)
def test_the_log_of_a_line_has_no_secret(profile, line):
    profile.write("tools: {terminal: {commands: {deny: [git push]}}}")
    profile.call("terminal", {"command": line})
    assert "shell" in profile.decisions()[0] and "hunter" not in profile.log.read_text()


def test_replay_does_not_guess_at_a_word_that_the_log_hides(profile):
    profile.call("terminal", {"command": "ls\nmake Deploy2"})
    for commands in ("{allow: [ls, make Deploy2]}", "{deny: [make Deploy2]}"):
        assert len(replay(profile, f"tools: {{terminal: {{commands: {commands}}}}}")["cannot_judge"]) == 1
    assert replay(profile, "tools: {terminal: {commands: {allow: [ls, make]}}}")["allowed"] == 1
    assert replay(profile, "tools: {terminal: {commands: {allow: [ls]}}}")["blocked"]


def test_replay_reads_what_it_can_of_released_and_damaged_lines(profile):
    lines = [
        {"args": {"command": "ls | rm a"}},
        {"args": {"command": "ls"}},
        {"args": {"command": "ls > a"}},
        {"args": {"command": "ls…"}, "args_partial": ["command"]},
        {"shell": {"commands": 1}},
    ]
    profile.log.write_text("".join(json.dumps({"tool": "terminal", "paths": [], **line}) + "\n" for line in lines))
    result = replay(profile, "tools: {terminal: {commands: {allow: [ls]}, paths: {within: /srv}}}")
    assert (len(result["blocked"]), result["allowed"], len(result["cannot_judge"])) == (1, 1, 3)
    assert "  # terminal: {access: write, action: allow, commands: {allow: [ls, rm]}}" in drafted(profile)[0]


def test_a_pattern_that_the_hook_tried_needs_no_whole_text(profile):
    profile.write("tools: {terminal: {deny_args: {command: [push]}}}", "observe")
    profile.call("terminal", {"command": "ls\nls"})
    assert replay(profile, drafted(profile)[0])["allowed"] == 1
    assert replay(profile, "tools: {terminal: {deny_args: {command: [push, pull]}}}")["cannot_judge"]


def test_the_draft_proposes_commands_domains_and_limits_that_pass_what_ran(profile):
    profile.write("tools: {terminal: {commands: {deny: [git push]}}}", "observe")
    for line in ("git log -3 | head", "cat > ~/reports/a.md <<EOF\n$(date)\nEOF", "[ -f a ] && python3 -m pytest"):
        profile.call("terminal", {"command": line})
    profile.call("terminal", {"command": "git status", "workdir": "/srv/app"})
    profile.call("terminal", {"command": "git push"})
    profile.call("web_extract", {"urls": ["https://Example.org/a"]})
    record_run(profile, "long", 8)
    text, data = drafted(profile)
    allow = ["[", "cat", "date", "git log", "git status", "head", "python3 -m pytest"]
    assert data["tools"]["terminal"]["commands"] == {"allow": allow, "deny": ["git push"]}
    assert set(data["tools"]["terminal"]["paths"]["within"]) == {"/srv/app", f"{profile.user}/reports"}
    assert data["tools"]["web_extract"]["domains"] == {"allow": ["example.org"]}
    assert data["limits"] == {"tool_calls": 16, "api_calls": 16, "tokens": 1600, "tokens_per_day": 1600}
    result = replay(profile, text)
    assert [call["args"] for call in result["blocked"]] == [{"command": "git push"}]
    assert not result["cannot_judge"] and not result["stopped_runs"]
    assert "block 1 call that ran: tools.terminal.commands.deny" in profile.command("coverage", "--draft").stderr


@pytest.mark.parametrize("folders", [1, 12])
def test_the_draft_never_widens_a_path_rule_to_the_home(profile, folders):
    for path in ["~/notes.md", "/top.txt", "~/.hermes/a.md", *(f"~/d{n}/deep/a.md" for n in range(folders))]:
        profile.call("write_file", {"path": path})
    text, _ = drafted(profile)
    assert not replay(profile, text)["blocked"]
    profile.manifest.write_text(text.replace("observe", "enforce"))
    for path in ("~/.bashrc", "~/other/a.md", "/etc/a", str(profile.manifest)):
        assert profile.rule("write_file", path=path) == "tools.write_file.paths.within"


def test_the_draft_keeps_what_overrides_modes_and_tests_say(profile):
    profile.write(
        "limits: {api_calls: 60}\n"
        "tools: {cronjob: {action: deny, mode: observe}, todo: {max_calls: 0}, memory: deny}\n"
        "overrides:\n"
        "  - {when: {kind: cron}, defaults: {write: deny}, tools: {memory: allow, 'read_*': {paths: {never: /etc}}}}\n"
        "tests: [{tool: write_file, args: {path: /srv/a}, kind: cron, expect: deny}]"
    )
    for tool in ("write_file", "read_file", "cronjob", "todo"):
        profile.call(tool, {"path": "/srv/a"})
    profile.call("memory", session_id=CRON)
    text, data = drafted(profile)
    assert data["limits"]["api_calls"] == 60 and data["tools"]["cronjob"]["mode"] == "observe"
    assert data["tools"]["todo"]["max_calls"] == 0 and len(data["tests"]) == 1
    profile.manifest.write_text(text.replace("mode: observe\n", "mode: enforce\n"))
    profile.command("test")
    for tool, path, in_chat, in_cron in [
        ("write_file", "/srv/a", "allow", "deny"),
        ("read_file", "/etc/a", "allow", "deny"),
        ("memory", "/srv/a", "deny", "allow"),
    ]:
        explain = ("explain", tool, json.dumps({"path": path}), "--kind")
        assert [profile.json(*explain, kind)["decision"] for kind in ("chat", "cron")] == [in_chat, in_cron]


def test_coverage_names_the_commands_and_domains_that_a_list_lacks(profile):
    terminal = "terminal: {commands: {allow: [git log --oneline], deny: [rm]}}"
    profile.write(f"tools: {{{terminal}, web_extract: {{domains: {{allow: a.test}}}}, read_file: allow}}", "observe")
    for line in ("git log --oneline", "rm a", "make all"):
        profile.call("terminal", {"command": line})
    profile.call("web_extract", {"urls": ["https://a.test", "https://b.test"]})
    for number in range(21):
        record_run(profile, f"s{number + 2}", 1)
    found = profile.json("coverage")
    assert (found["missing_commands"], found["missing_domains"]) == (["make"], ["b.test"])
    assert not found["safe_to_deny"] and "allow lists" in found["verdict"]
    assert found["peaks"] == {
        "tool_calls": 4,
        "denied_calls": None,
        "api_calls": 1,
        "tokens": 100,
        "tokens_per_day": 2100,
        "cost": None,
        "cost_per_day": None,
    }
    printed = profile.command("coverage").output
    assert "Commands used: git log, make, rm" in printed and "Missing from domains.allow: b.test" in printed


@pytest.mark.parametrize(
    ("rules", "blocked", "stopped"),
    [
        ("limits: {api_calls: 5, tool_calls: 6, tokens: 500}", 0, []),
        ("limits: {api_calls: 3}", 2, [("long", "api_calls", 3)]),
        ("limits: {tool_calls: 4}", 1, [("long", "tool_calls", 4)]),
        ("limits: {tokens: 250}", 2, [("long", "tokens", 300)]),
        ("limits: {tokens_per_day: 400}", 3, [("long", "tokens_per_day", 400), (CRON, "tokens_per_day", 400)]),
        ("tools: {read_file: {max_calls: 2}}", 3, []),
        ("tools: {read_file: {max_calls: 2}}\nlimits: {denied_calls: 1}", 3, [("long", "denied_calls", 1)]),
        ("overrides: [{when: {kind: cron}, limits: {api_calls: 1}}]", 1, [(CRON, "api_calls", 1)]),
        ("overrides: [{when: {job: digest}, tools: {read_file: deny}}]", 2, []),
        ("limits: {api_calls: 1}\noverrides: [{when: {kind: chat}, mode: observe}]", 1, [(CRON, "api_calls", 1)]),
    ],
)
def test_replay_counts_as_the_hooks_do(profile, rules, blocked, stopped):
    (profile.home / "cron").mkdir()
    (profile.home / "cron/jobs.json").write_text(json.dumps({"jobs": [{"id": "abc123", "name": "digest"}]}))
    profile.write("", "describe")
    record_run(profile, "long", 5)
    record_run(profile, CRON, 2)
    result = replay(profile, rules)
    assert len(result["blocked"]) == blocked and not result["cannot_judge"]
    assert [(run["session_id"], run["limit"], run["used"]) for run in result["stopped_runs"]] == stopped
    assert ("Stopped runs" in profile.command("replay", profile.user / "draft.yaml").output) == bool(stopped)


def test_replay_keeps_an_observed_entry_apart(profile):
    profile.call("cronjob")
    result = replay(profile, "mode: observe\ntools: {cronjob: {action: deny, mode: observe}}")
    assert (result["allowed"], result["blocked"], result["observed"][0]["rule"]) == (1, [], "tools.cronjob")


def test_replay_does_not_guess_the_kind_of_a_released_line(profile):
    profile.log.write_text("".join(json.dumps({"tool": "todo", "session_id": name}) + "\n" for name in ("s", CRON)))
    by_cron = replay(profile, "overrides: [{when: {kind: cron}, tools: {todo: deny}}]")
    assert [call["session_id"] for call in by_cron["blocked"]] == [CRON] and by_cron["allowed"] == 1
    by_kanban = replay(profile, "overrides: [{when: {kind: kanban}, tools: {todo: deny}}]")
    assert [call["session_id"] for call in by_kanban["cannot_judge"]] == ["s"] and by_kanban["allowed"] == 1
