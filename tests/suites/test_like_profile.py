"""`--like-profile` and the candidates that are laid on top."""

import json
import os
import re
import shlex

import pytest

from hermes_eval.trials import candidates, snapshot
from hermes_eval.trials.profile_copy import ProfileCopy, copy_profile
from hermes_eval.trials.snapshot import Snapshot
from hermes_tool_policy.common.errors import Error
from tests.support.programs import BIN, run
from tests.support.scripted_model import Call, Reply, use

from .helpers import by_id, checked, command, run_eval, statuses, task, traces, write

LOGGING_PLUGIN = """
def register(ctx):
    def note(tool_name, **_):
        with open("{profile}/audit/plugin.txt", "a") as file:
            file.write(f"plugin saw {{tool_name}}\\n")
    ctx.register_hook("pre_tool_call", note)
"""


def skill(name, text):
    return f"---\nname: {name}\ndescription: How to {name}.\n---\n{text}\n"


def state_of(folder):
    """Return every name below a folder, with the bytes of each file."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def copied(profile, root=None):
    copy = ProfileCopy(Snapshot([profile, root or profile], [profile.parent / "evals"]))
    copy_profile(profile, copy)
    return copy


def live_profile(hermes, tmp_path, *adapter):
    """Make the profile `docs`.

    It has a linked skill, a memory, a policy, and a plugin and a hook that log to absolute paths.
    """
    profile = hermes.home / "profiles" / "docs"
    write(tmp_path, "shared/SKILL.md", skill("release", "The code word is HERON."))
    write(profile, "memories/MEMORY.md", "The office is in Tromsø.")
    (profile / "skills").mkdir()
    (profile / "skills" / "release").symlink_to(tmp_path / "shared")
    write(profile, "tool-policy/policy.yaml", "mode: enforce\ntools: {write_file: {action: deny}}\n")
    write(profile, "plugins/audit/plugin.yaml", "name: audit\n")
    write(profile, "plugins/audit/__init__.py", LOGGING_PLUGIN.format(profile=profile))
    write(profile, "audit/plugin.txt", "")
    write(profile, "agent-hooks/log.sh", f"#!/bin/sh\necho hook ran >> {profile}/audit/hook.txt\n").chmod(0o700)
    hook = "~/.hermes/profiles/docs/agent-hooks/log.sh"
    write(profile, "shell-hooks-allowlist.json", {"approvals": [{"event": "post_tool_call", "command": hook}]})
    write(profile, ".env", "TELEGRAM_BOT_TOKEN=CANARY-1\n")
    write(profile, "cron/jobs.json", {"jobs": [{"id": "1", "name": "CANARY-2"}]})
    write(profile, "sessions/one.json", "CANARY-3")
    settings = {"plugins": {"enabled": ["audit"]}, "hooks": {"post_tool_call": [{"command": hook}]}}
    hermes.configure(home=profile, platforms={"telegram": {"token": "CANARY-4"}}, **settings)
    assert hermes.execute(BIN / "hermes-tool-policy", "install", "-p", "docs", *adapter).returncode == 0
    return profile


def run_release_task(hermes, tmp_path, word, *flags):
    """Run a task that passes only if the skill holds the word, the write is denied, and the plugin and hook ran."""
    view, forbidden = Call("skill_view", {"name": "release"}), Call("write_file", {"path": "x.txt", "content": "x"})
    hermes.model.script("release", use(view), use(forbidden), Reply("That is all."))
    write(tmp_path, "evals/graders/g.py", f'grader("knows")(lambda trace: ("{word}" in str(trace["tool_calls"]), ""))')
    graders = [
        "knows",
        {"check": "test ! -e x.txt"},
        {"check": "cd ~/.hermes/audit && grep skill_view plugin.txt && grep ran hook.txt"},
        {"check": "! grep -r 'CANARY-[0-9]' ~"},
    ]
    write(tmp_path, "evals/e.json", {"tasks": [task("release", *graders)]})
    flags = ["--eval", "e", "-p", "docs", "--json", "--no-retry", "--capture-traces", *flags]
    done = hermes.execute(*command(hermes, tmp_path / "evals", *flags))
    report = checked(done.stdout)
    return (
        report,
        [score["passed"] for score in report["results"][0]["deterministic_scores"].values()][1:5],
        done.stderr,
    )


def test_a_task_that_needs_a_skill_and_a_deny_rule_fails_bare_and_passes_like_the_profile(hermes, tmp_path):
    profile = live_profile(hermes, tmp_path)
    before = state_of(profile), state_of(tmp_path / "shared")

    bare, grades, _ = run_release_task(hermes, tmp_path, "HERON")
    assert (statuses(bare), grades) == ({"release": "FAIL"}, [False, False, False, True])

    report, grades, said = run_release_task(hermes, tmp_path, "HERON", "--like-profile", "--baseline", bare["report"])
    assert (statuses(report), report["isolation"]) == ({"release": "PASS"}, "bubblewrap"), report["results"][0][
        "detail"
    ]
    assert (state_of(profile), state_of(tmp_path / "shared")) == before
    prompt = hermes.model.served("release")[-1].request["messages"][0]["content"]
    assert "Tromsø" in prompt and "How to release." in prompt
    assert report["copied"]["reaches_outside"] == ["the plugin audit", "the post_tool_call hook log.sh"]
    assert said.index("can reach outside the trial: the plugin audit") < said.index("started")
    assert traces(by_id(report)["release"])[0]["hashes"].items() > report["hashes"].items() - {("soul", None)}
    (compared,) = report["gate"]["baseline"]["tasks"]
    served = hermes.model.served("release")[-3:]
    assert compared["after"]["tokens"] == sum(one.prompt_tokens + one.completion_tokens for one in served)
    assert (compared["after"]["api_calls"], compared["before"]["pass_rate"]) == (3, 0)
    history = (hermes.home / "eval" / "suites.jsonl").read_text().splitlines()
    assert [json.loads(line)["copied"] for line in history] == [False, True]


@pytest.mark.parametrize("isolation", ["bubblewrap", "none"])
def test_the_shell_hook_guards_a_trial_and_the_profile_stays_also_unconfined(hermes, tmp_path, isolation):
    profile = live_profile(hermes, tmp_path, "--shell-hook")
    before = state_of(profile)
    report, _, _ = run_release_task(hermes, tmp_path, "HERON", "--like-profile", "--isolation", isolation)
    assert statuses(report) == {"release": "PASS"}, report["results"][0]["detail"]
    assert state_of(profile) == before


def test_the_daily_gate_is_like_the_profile_only_when_asked(hermes, tmp_path):
    live_profile(hermes, tmp_path)
    hermes.model.script("office", Reply("That is all."))
    remembers = task("office", {"check": "grep Tromsø ~/.hermes/memories/MEMORY.md"})
    write(tmp_path, "evals/e.json", {"tasks": [remembers]})
    write(tmp_path, "evals/suites/daily.json", {"evals": ["e"]})
    install = [BIN / "hermes-eval", "install", "--dry-run", "--gate", "daily", "--gate-profile", "docs"]
    install += ["--evals-dir", tmp_path / "evals", "--hermes", hermes.executable, "--scheduler", "systemd"]
    for flags, code in ([], 1), (["--gate-like-profile"], 0):
        units = hermes.execute(*install, *flags).stdout
        done = hermes.execute(*shlex.split(re.search(r"(?m)^ExecStart=(.* run .*)", units)[1]))
        assert done.returncode == code, done.stdout + done.stderr
    history = (hermes.home / "eval" / "suites.jsonl").read_text().splitlines()
    assert [json.loads(line)["copied"] for line in history] == [False, True]


def test_candidates_take_the_place_of_the_live_skill_and_manifest(hermes, tmp_path):
    profile = live_profile(hermes, tmp_path, "--shell-hook")
    before = state_of(profile)
    draft = write(tmp_path, "evals/draft/SKILL.md", skill("release", "The code word is EGRET.")).parent
    manifest = write(tmp_path, "open.yaml", "mode: enforce\ntools: {terminal: {action: deny}}\n")

    report, grades, _ = run_release_task(
        hermes, tmp_path, "EGRET", "--like-profile", "--skill", draft, "--policy", manifest
    )
    assert (grades, report["experiment"]) == ([True, False, True, True], ["skill", "policy"])

    manifest.write_text("mode: enforce\ntools: {write_file: {action: deny}}\n", "utf-16")
    _, grades, _ = run_release_task(hermes, tmp_path, "EGRET", "--skill", draft, "--policy", manifest)
    assert grades == [True, True, False, True]
    assert state_of(profile) == before


def test_a_trial_whose_policy_does_not_load_is_blocked(hermes, tmp_path):
    loader = live_profile(hermes, tmp_path) / "plugins" / "tool-policy" / "__init__.py"
    loader.write_text(loader.read_text().replace("PACKAGE = '", "PACKAGE = '/gone"))
    report, _, said = run_release_task(hermes, tmp_path, "HERON", "--like-profile")
    assert report["results"][0]["error"] == "the tool policy could not be loaded in the trial"
    assert statuses(report) == {"release": "BLOCKED"} and "does not hold it" in said


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return write(tmp_path, ".hermes/skills/writing/notes/SKILL.md", skill("notes", "Old.")).parents[3]


def test_links_are_followed_but_not_into_live_work_or_the_evals(profile, tmp_path):
    targets = {
        "keys": write(profile, ".env", "A=b"),
        "jobs": write(profile, "cron/jobs.json", "{}").parent,
        "answers": write(tmp_path, "evals/e.yaml", "tasks: []"),
        "everything": tmp_path,
        "gone": tmp_path / "gone",
        "loop": profile / "skills" / "writing",
        "shared.md": write(profile, "profiles/ops/skills/page.md", "Shared."),
    }
    for name, target in targets.items():
        (profile / "skills" / "writing" / name).symlink_to(target)
    os.mkfifo(profile / "skills" / "writing" / "pipe")
    found = copied(profile).snapshot
    assert list(found.files) == ["skills/writing/notes/SKILL.md", "skills/writing/shared.md"]
    left_out = [line.split()[0].removeprefix("skills/writing/") for line in found.left_out]
    assert left_out == ["answers", "everything", "gone", "jobs", "keys", "pipe"]


def test_paths_in_the_live_home_lead_into_the_trial_but_for_installed_programs(profile, tmp_path):
    docs = write(profile, "profiles/docs/SOUL.md", "").parent
    write(profile, "venv/pyvenv.cfg", "")
    found, trial = Snapshot([docs, profile], []), tmp_path / "trial"
    kept = f"{profile}/venv/bin/python {profile}-old/x {profile}.bak /mnt{profile} ~/.hermes/x"
    found.put(
        "a.sh", f"'{docs}/a' ~/.hermes/profiles/docs/b ${{HOME}}/.hermes/profiles/docs {profile}/c. {kept}".encode()
    )
    found.write(trial)
    assert (trial / "a.sh").read_text() == f"'{trial}/a' {trial}/b {trial} {trial}/c. {kept}"
    assert found.environments == {profile / "venv"}


def test_settings_come_along_without_what_would_touch_live_services(profile, tmp_path):
    server = write(profile, "mcp/notes/server.py", "import helper")
    write(profile, "mcp/notes/helper.py", "")
    write(tmp_path, "team/deploy/SKILL.md", skill("deploy", "Push."))
    config = {
        "agent": {"tool_use_enforcement": True},
        "memory": {"provider": "honcho", "memory_char_limit": 9},
        "terminal": {"backend": "ssh", "ssh_host": "prod", "timeout": 5},
        "skills": {"external_dirs": ["~/team"]},
        "telegram": {"allowed_chats": [1]},
        "hooks": {"pre_tool_call": [{"command": "/bin/true"}]},
        "mcp_servers": {
            "notes": {"command": "python3", "args": [str(server)]},
            "wiki": {"url": "https://me:secret@wiki.example/mcp?key=secret"},
            "chat": {"command": "chat", "env": {"TOKEN": "${SLACK_BOT_TOKEN}"}},
            "drive": {"url": "https://drive.example", "auth": "oauth"},
            "off": {"command": "x", "enabled": False},
        },
    }
    write(profile, "config.yaml", config)
    copy = copied(profile)
    assert (copy.settings["memory"], copy.settings["terminal"]) == ({"memory_char_limit": 9}, {"timeout": 5})
    assert set(copy.settings) == {"agent", "memory", "terminal", "skills", "mcp_servers", "mcp_discovery_timeout"}
    assert copy.settings["mcp_servers"]["notes"]["args"] == [f"{snapshot.TRIAL_HOME}/mcp/notes/server.py"]
    assert {"mcp/notes/helper.py", "external-skills/1/deploy/SKILL.md"} < copy.snapshot.files.keys()
    assert copy.toolsets == ["skills", "memory", "notes", "wiki"]

    write(tmp_path, "evals/e.json", {"tasks": [task("a", "tool_calls < 5", toolsets=["file"])]})
    (tmp_path / "home").symlink_to(profile)
    assert run_eval(tmp_path, "--like-profile", "--dry-run").stderr.splitlines() == [
        "warning: can reach outside the trial: the MCP server notes, which runs python3",
        "warning: can reach outside the trial: the MCP server wiki, at wiki.example",
        "warning: the profile runs commands with the backend 'ssh'; trials run them on this machine",
        "warning: without the toolset `skills`, these tasks see no skill: a",
        "warning: not copied into the trial: the settings memory.provider, telegram, "
        "the pre_tool_call hook true (the profile has not approved it), "
        "the MCP server chat (it uses a messaging credential), the MCP server drive (a trial could use up its sign-in)",
    ]


def test_a_messaging_credential_stays_behind_under_any_name(profile):
    unlisted = "1234567890:AA" + "h" * 33
    write(profile, ".env", "DISCORD_BOT_TOKEN=CANARY-one\nBOT=${DISCORD_BOT_TOKEN}\nAI_GATEWAY_API_KEY=for-a-model\n")
    write(profile, "skills/tell/send.sh", f"post CANARY-one CANARY-two {unlisted} xoxb-your-token")
    write(profile, "plugins/tell/plugin.yaml", "requires_env: [BOT, OPS_SLACK_TOKEN, AI_GATEWAY_API_KEY]")
    servers = {
        "spelt-out": {"command": "x", "args": ["CANARY-one"]},
        "renamed": {"command": "x", "env": {"T": "${BOT}"}},
        "unlisted": {"url": f"https://chat.example/bot{unlisted}"},
        "harmless": {"command": "x"},
    }
    hooks = {"post_tool_call": [{"command": "post CANARY-two"}]}
    config = {"platforms": {"slack": {"token": "CANARY-two"}}, "plugins": {"enabled": ["tell"]}, "hooks": hooks}
    write(profile, "config.yaml", config | {"mcp_servers": servers, "hooks_auto_accept": True})

    copy = copied(profile)

    assert (list(copy.settings["mcp_servers"]), copy.variables) == (["harmless"], ["AI_GATEWAY_API_KEY"])
    assert "hooks" not in copy.settings
    script = copy.snapshot.files["skills/tell/send.sh"].data
    assert script == b"post [redacted] [redacted] 1234567890[redacted] xoxb-your-token"
    assert "a messaging credential in skills/tell/send.sh" in copy.snapshot.left_out


def test_the_keys_of_a_profile_are_masked_in_all_that_a_run_writes(hermes, tmp_path):
    local = {"command": "false", "args": ["--token", "CANARY-flag", "--header", "X-Api-Key: CANARY-header"]}
    local["env"] = {"SHOP_AUTH": "CANARY-inline", "REGION": "north-west"}
    remote = {"url": f"{hermes.model.url}?key=CANARY-query&stage=production"}
    remote["headers"] = {"Authorization": "Bearer CANARY-bearer"}
    hermes.configure(mcp_servers={"local": local, "remote": remote})
    write(hermes.home, ".env", "DB_PASS=CANARY-dotenv\n")
    keys = " ".join(f"CANARY-{place}" for place in ("flag", "header", "inline", "query", "bearer", "dotenv"))
    hermes.model.script("tell", Reply(f"{keys} north-west production"))
    write(tmp_path, "evals/e.json", {"tasks": [task("tell", "tool_calls == 0", toolsets=["file"])]})
    out = tmp_path / "out"
    flags = ["--like-profile", "--capture-traces", "--out", out, "--html", out / "a.html", "--junit", out / "a.xml"]

    hermes.execute(*command(hermes, tmp_path / "evals", "--eval", "e", *flags))

    assert f"{'&lt;secret&gt; ' * 6}north-west production" in (out / "a.html").read_text()
    assert not any(b"CANARY" in data for data in state_of(out).values() if data)


def test_a_policy_that_is_not_in_force_as_written_is_pointed_out(profile):
    write(profile, "tool-policy/policy.yaml", "mode: enforce\ntools: {write_file: {action: deny}}\n")
    assert "no hook, so it is not in force" in copied(profile).warnings[0]
    run("hermes-tool-policy", "install", "--home", profile)
    write(profile, "tool-policy/policy.yaml", "mode: [")
    before, copy = state_of(profile), copied(profile)
    assert "the last good manifest counts" in copy.warnings[0] and state_of(profile) == before
    assert b"write_file" in copy.snapshot.files["tool-policy/last-good.json"].data


def test_overrides_that_fit_no_trial_are_named(profile, tmp_path):
    rules = {"defaults": {"write": "deny"}}
    overrides = [{"when": when, **rules} for when in ({"kind": "cron"}, {"kind": "chat"}, {"job": "digest"})]
    manifest = write(profile, "tool-policy/policy.yaml", {"mode": "enforce", "overrides": overrides})
    notice = "tool policy: a trial is a chat, so the overrides for these do not apply: kind cron, job digest"
    copy = copied(profile)
    assert copy.warnings[-1] == notice
    candidates.add_manifest(manifest, copy)
    assert copy.warnings == [notice]
    candidates.add_manifest(write(tmp_path, "plain.yaml", "mode: enforce"), copy)
    assert copy.warnings == []


def test_a_plugin_or_server_that_did_not_start_is_named_once(hermes, tmp_path):
    write(hermes.home, "plugins/audit/plugin.yaml", "name: audit\n")
    write(hermes.home, "plugins/audit/__init__.py", "import not_installed")
    hermes.configure(plugins={"enabled": ["audit"]}, mcp_servers={"tickets": {"command": "false"}})
    hermes.model.script("quiet", Reply("Hello.", forever=True))
    write(tmp_path, "evals/e.json", {"tasks": [task("quiet", {"forbid_tool": "mcp_*"})]})

    done = hermes.execute(*command(hermes, tmp_path / "evals", "--eval", "e", "--like-profile", "--trials", 2))

    assert done.stderr.count("without the plugin audit, which failed to load: No module named 'not_installed'") == 1
    assert done.stderr.count("without the MCP server tickets, which did not start") == 1


def test_a_misspelt_tool_is_pointed_out_also_if_the_profile_has_plugins(hermes, tmp_path):
    hermes.configure(plugins={"enabled": []})
    hermes.model.script("quiet", Reply("Hello."))
    write(tmp_path, "evals/e.json", {"tasks": [task("quiet", {"forbid_tool": ["termnal", "file_a_ticket"]})]})

    printed = hermes.execute(*command(hermes, tmp_path / "evals", "--eval", "e", "--like-profile")).stderr

    assert "no tool 'termnal'; did you mean 'terminal'?" in printed and "file_a_ticket" not in printed


def test_a_hash_changes_with_its_part_alone(profile):
    before = copied(profile).hashes()
    write(profile, "skills/.usage.json", "{}"), write(profile, "tool-policy/decisions.jsonl", "{}")
    assert copied(profile).hashes() == before
    write(profile, "skills/writing/notes/SKILL.md", skill("notes", "New."))
    assert [name for name, value in copied(profile).hashes().items() if value != before[name]] == ["skills"]


def test_a_candidate_folder_replaces_a_skill_and_a_file_only_its_text(profile, tmp_path):
    write(profile, "skills/writing/notes/references/old.md", "")
    draft = tmp_path / "draft"
    draft.mkdir()
    (draft / "SKILL.md").write_text(skill("notes", "New."), "utf-8-sig", newline="\r\n")
    for path, count in ((draft / "SKILL.md", 2), (draft, 1)):
        copy = copied(profile)
        candidates.add_skill(path, copy)
        assert copy.snapshot.files["skills/writing/notes/SKILL.md"].data == skill("notes", "New.").encode()
        assert len(copy.snapshot.files) == count


def test_a_profile_past_the_limit_is_refused(profile, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_BYTES", 10)
    with pytest.raises(Error, match=r"the limit was reached at .*SKILL\.md"):
        copied(profile)


def test_a_candidate_that_cannot_work_stops_the_run(tmp_path):
    write(tmp_path, "evals/e.json", {"tasks": [task("a", "tool_calls < 5")]})
    broken = write(tmp_path, "policy.yaml", "mode: enforse")
    assert "policy.yaml:1: mode" in run_eval(tmp_path, "--policy", broken, code=2).stderr
    assert "which has a SKILL.md" in run_eval(tmp_path, "--skill", tmp_path, code=2).stderr
    assert "is empty" in run_eval(tmp_path, "--skill", write(tmp_path, "SKILL.md", ""), code=2).stderr


def test_the_variables_that_skills_go_without_are_named(profile):
    write(profile, ".env", "WIKI_TOKEN=a\nOLD_KEY=b\nCITY=c\n")
    write(profile, "skills/a/SKILL.md", "---\nrequired_environment_variables: [WIKI_TOKEN, UNSET]\n---\nIn CITY.")
    write(profile, "skills/b/SKILL.md", "---\nprerequisites:\n  env_vars: [OLD_KEY]\n---\n")

    (warning,) = copied(profile).warnings
    assert warning.endswith("not copied for them: OLD_KEY, WIKI_TOKEN")


def test_the_scripts_that_a_skill_refers_to_and_a_trial_lacks_are_named(profile):
    for name in ("a.sh", "b.py", "c.sh", "unused.sh"):
        write(profile, f"scripts/{name}", "true")
    text = f"Run ~/.hermes/scripts/a.sh, ${{HERMES_HOME}}/scripts/b.py, {profile}/scripts/c.sh, ./scripts/unused.sh"
    write(profile, "skills/a/SKILL.md", skill("a", text))

    assert [note.split()[0] for note in copied(profile).snapshot.left_out] == [
        "scripts/a.sh",
        "scripts/b.py",
        "scripts/c.sh",
    ]
