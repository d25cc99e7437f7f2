"""The policy inside real Hermes, through both adapters."""

import json
import re
import time
from pathlib import Path

import pytest

from hermes_eval.doctor import hook
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.engine import tools
from hermes_tool_policy.logs import read_decisions, read_metrics
from tests.support.programs import ROOT, run, until
from tests.support.schemas import validate
from tests.support.scripted_model import Call, Reply, use

every_release = pytest.mark.hermes("0.19.0", "0.13.0")
both_adapters = pytest.mark.parametrize("adapter", ["plugin", "shell"])
DONE = Reply("Done.")
NO_WRITES = "tools: {write_file: {action: deny, reason: Nothing is written here.}}"


def policy(hermes, *args, **options):
    return run("hermes-tool-policy", *args, env={key: hermes.env[key] for key in ("HOME", "HERMES_HOME")}, **options)


def set_up(hermes, adapter, manifest, home=None):
    home = home or hermes.home
    policy(hermes, "install", "--home", home, *["--shell-hook"] * (adapter == "shell"))
    (home / "tool-policy" / "policy.yaml").write_text(manifest)


def write(path):
    return Call("write_file", {"path": str(path), "content": "the private content"})


def results(hermes, script):
    return [call["result"] for entry in hermes.model.served(script) for call in entry.calls]


def denied(result):
    return result.startswith('{"error": "[tool-policy] ') and "Do not retry" in result


def problems(hermes):
    return [finding.text for finding in hook.check(Home(hermes.home)) if finding.level == "problem"]


@pytest.fixture(autouse=True)
def in_the_zone_of_hermes(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@every_release
@both_adapters
def test_two_profiles_enforce_and_observe_their_own_manifests(hermes, adapter):
    docs = hermes.profile("docs")
    set_up(hermes, adapter, f"mode: enforce\n{NO_WRITES}")
    set_up(hermes, adapter, f"mode: observe\n{NO_WRITES}", docs)
    read = Call("read_file", {"path": str(hermes.write("notes.txt", "some notes"))})
    alone, batched, observed = (hermes.cwd / name for name in ("alone.txt", "batched.txt", "observed.txt"))
    replies = use(write(alone), cached_tokens=1200), Reply(status=429), use(read, write(batched)), DONE
    hermes.model.script("strict", *replies)
    hermes.model.script("lenient", use(write(observed)), use(write("~/tilde.txt")), DONE)
    hermes.chat("[[strict]] the private prompt")
    hermes.chat("[[lenient]] go", profile="docs")

    first, notes, second = results(hermes, "strict")
    assert denied(first) and denied(second) and "tools.write_file" in first and "Nothing is written here." in first
    assert "some notes" in notes and not alone.exists() and not batched.exists()
    assert observed.read_text() == "the private content"
    strict, lenient = list(read_decisions(hermes.home)), list(read_decisions(docs))
    facts = [(line["profile"], line["tool"], line["decision"], line["blocked"]) for line in strict + lenient]
    assert facts == [
        ("default", "write_file", "deny", True),
        ("default", "read_file", "allow", False),
        ("default", "write_file", "deny", True),
        *[("docs", "write_file", "deny", False)] * 2,
    ]
    # A named profile has a home of its own, which `~` may or may not mean: the hook is right, or says it is unsure.
    assert (docs / "home").is_dir() and all(Path(path).exists() for path in lenient[1]["paths"])
    assert lenient[1]["paths"] or adapter == "shell" or hermes.version < (0, 19)
    if lenient[1]["paths"] and hermes.version >= (0, 19):
        explained = policy(hermes, "explain", "-p", "docs", "--json", "write_file", '{"path": "~/tilde.txt"}')
        assert json.loads(explained.stdout)["paths"] == lenient[1]["paths"]
    assert {line["session_id"] for line in strict} == set(re.findall(r"turn: session=(\S+)", hermes.log()))
    assert strict[0]["paths"] == [str(alone)] and strict[0]["adapter"] == adapter

    metrics, served = list(read_metrics(hermes.home)), hermes.model.served("strict")
    before, after, failed = (
        [line for line in metrics if line["event"] == event]
        for event in ("pre_api_request", "post_api_request", "api_request_error")
    )
    keys = ("prompt_tokens", "output_tokens", "cache_read_tokens", "finish_reason")
    answered = [entry for entry in served if entry.status == 200]
    assert [tuple(line[key] for key in keys) for line in after] == [
        (entry.prompt_tokens, entry.completion_tokens, entry.cached_tokens, entry.finish_reason) for entry in answered
    ]
    assert [line["tool_count"] for line in before] == [len(entry.request["tools"]) for entry in served]
    assert all(line["approx_input_tokens"] > 0 for line in before) and all(line["api_duration"] > 0 for line in after)
    assert [line["status_code"] for line in failed] == [429] * (hermes.version >= (0, 16))
    for name, lines in (("decision", strict + lenient), ("metric", metrics)):
        for line in lines:
            validate(name, line)
    assert "the private" not in json.dumps(strict + metrics)
    assert problems(hermes) == []
    assert json.loads(policy(hermes, "coverage", "--json").stdout)["runs"] == 1


@every_release
def test_enforce_with_every_rule_on_allow_changes_no_result(hermes):
    hermes.configure(approvals={"mode": "off"})
    original = (hermes.home / "config.yaml").read_bytes()
    replies = [
        use(write("made.txt")),
        use(Call("read_file", {"path": "made.txt"}), Call("search_files", {"pattern": "private"})),
        use(Call("terminal", {"command": "echo hi; exit 3"}), Call("read_file", {"path": "missing.txt"})),
        DONE,
    ]
    for adapter in ("plugin", "shell", "none"):
        if adapter == "none":
            policy(hermes, "uninstall")
            assert (hermes.home / "config.yaml").read_bytes() == original
        else:
            set_up(hermes, adapter, "mode: enforce\ntools: {write_file: allow, terminal: allow, '*': allow}")
        hermes.model.script(adapter, *replies)
        hermes.chat(f"[[{adapter}]] go")
        (hermes.cwd / "made.txt").unlink()
    assert results(hermes, "plugin") == results(hermes, "shell") == results(hermes, "none")
    fired = [(line["adapter"], line["decision"]) for line in read_decisions(hermes.home)]
    assert fired == [("plugin", "allow")] * 5 + [("shell", "allow")] * 5


@every_release
@both_adapters
def test_paths_are_judged_where_hermes_would_write(hermes, adapter):
    hermes.configure(approvals={"mode": "off"})
    user = hermes.cwd.parent
    docs, outside = hermes.write("docs/a.md", "a").parent, hermes.write("docs-old/a.md", "a").parent
    (docs / "link").symlink_to(outside)
    hermes.write("docs/deep/.env", "KEY=hidden")
    rules = {"paths": {"within": ["~/project/docs"]}}
    entries = {"write_file": rules, "patch": rules, "search_files": {"paths": {"never": ["**/.env"]}}}
    set_up(hermes, adapter, json.dumps({"mode": "enforce", "tools": entries}))
    patch = f"*** Begin Patch\n*** Add File: {docs}/p.md\n+x\n***Add  File:{outside}/p.md\n+x\n*** End Patch"
    steps = [
        (write("~/project/docs/tilde.md"), True),
        (write("docs/relative.md"), adapter == "plugin"),
        (write(docs / "link" / "linked.md"), False),
        (write(f"{docs}/../docs-old/up.md"), False),
        (Call("patch", {"mode": "patch", "patch": patch}), False),
        (Call("search_files", {"pattern": "KEY", "path": str(docs)}), False),
        (Call("search_files", {"pattern": "a", "path": str(docs), "file_glob": "*.md"}), True),
        (Call("terminal", {"command": "cd docs-old"}), True),
        (write("docs/moved.md"), False),
        (Call("terminal", {"command": f"cd {docs}"}), True),
        (write("after-cd.md"), adapter == "plugin"),
    ]
    hermes.model.script("paths", *(use(call) for call, _ in steps), DONE)
    hermes.chat("[[paths]] go")
    assert [not denied(result) for result in results(hermes, "paths")] == [allowed for _, allowed in steps]
    written = {str(path) for path in user.glob("project/**/*.md") if path.name != "a.md"}
    allowed = [line for line in read_decisions(hermes.home) if line["tool"] == "write_file" and not line["blocked"]]
    assert written == {path for line in allowed for path in line["paths"]}
    assert adapter == "plugin" or "give an absolute path" in results(hermes, "paths")[1]


@both_adapters
def test_a_subagent_execute_code_and_a_cron_job_are_held_too(hermes, adapter):
    hermes.configure(approvals={"mode": "off"})
    set_up(hermes, adapter, f"mode: enforce\n{NO_WRITES}")
    target = hermes.cwd / "made.txt"
    code = f"from hermes_tools import write_file\nprint(write_file({str(target)!r}, 'x'))"
    delegate = Call("delegate_task", {"goal": "[[child]] write"})
    hermes.model.script(
        "parent", use(Call("execute_code", {"code": code})), use(delegate), Reply("Done.", after={"child": 2})
    )
    hermes.model.script("child", use(write(target)), DONE)
    hermes.model.script("nightly", use(write(target)), DONE)
    hermes.chat("[[parent]] go")
    hermes.fire(hermes.cron_job("nightly", "[[nightly]] go"))
    assert "[tool-policy] Rule tools.write_file" in results(hermes, "parent")[0]
    assert denied(*results(hermes, "child")) and denied(*results(hermes, "nightly")) and not target.exists()
    inner, child, cron = (line for line in read_decisions(hermes.home) if line["blocked"])
    assert inner["session_id"] and child["task_id"].startswith("sa-") and cron["session_id"].startswith("cron_")
    assert json.loads(policy(hermes, "coverage", "--json").stdout)["runs"] == 3


@both_adapters
def test_a_read_only_kanban_worker_cannot_write_but_finishes_its_card(hermes, adapter):
    docs = hermes.profile("docs")
    set_up(hermes, adapter, "", docs)
    policy(hermes, "init", "-p", "docs", "--preset", "read-only", "--mode", "enforce", "--force")
    card, target = hermes.card("brief", "docs"), hermes.cwd / "made.txt"
    complete = Call("kanban_complete", {"summary": "Read it."})
    hermes.model.script("worker", use(write(target), write("~/tilde.txt")), use(complete), DONE, match=card)
    hermes.command("kanban", "dispatch")
    until(lambda: "Turn ended" in hermes.log(docs))
    *writes, finished = results(hermes, "worker")
    assert all(map(denied, writes)) and not target.exists() and json.loads(finished)["ok"]
    assert [(line["profile"], line["blocked"]) for line in read_decisions(docs)] == [
        ("docs", True),
        ("docs", True),
        ("docs", False),
    ]


@every_release
def test_the_doctor_names_a_run_whose_shell_hook_was_skipped(hermes):
    set_up(hermes, "shell", f"mode: enforce\n{NO_WRITES}")
    assert "pre_tool_call" in hermes.command("hooks", "test", "pre_tool_call")
    assert '"probe":true' in (hermes.home / "tool-policy" / "decisions.jsonl").read_text()
    hermes.command("hooks", "doctor")
    assert (hermes.home / "tool-policy" / "metrics.jsonl").read_text() and not list(read_metrics(hermes.home))
    (hermes.home / "shell-hooks-allowlist.json").unlink()
    hermes.model.script("unseen", use(write(hermes.cwd / "made.txt")), DONE)
    hermes.chat("[[unseen]] go")
    assert (hermes.cwd / "made.txt").exists()
    unapproved, silent = (finding.text for finding in hook.check(Home(hermes.home)))
    assert problems(hermes) == [unapproved]
    assert "not approved" in unapproved and re.search(r"turn: session=(\S+)", hermes.log())[1] in silent
    assert json.loads(policy(hermes, "status", "--json", code=1).stdout)["last_fired"] is None


@every_release
def test_the_plugin_adds_nothing_to_the_path_of_hermes(hermes):
    home = hermes.cwd.parent / "my 'home' é"
    home.mkdir()
    hermes.configure(home=home)
    hermes.env["HERMES_HOME"] = str(home)
    set_up(hermes, "plugin", f"mode: enforce\n{NO_WRITES}", home)
    probe = """
import importlib.util, sys, model_tools
print(model_tools.handle_function_call("write_file", {"path": "made.txt", "content": "x"}))
print(importlib.util.find_spec("hermes_tool_policy"))
print([module.__file__ for name, module in sys.modules.items() if name.endswith("engine.rules")])
"""
    result, found, loaded = hermes.execute(hermes.executable.parent / "python", "-c", probe).stdout.splitlines()[-3:]
    assert denied(result) and found == "None" and "my 'home' é" in loaded


@every_release
def test_the_classes_follow_the_sets_of_hermes_and_cover_its_tools(hermes):
    probe = """
import json, model_tools, toolsets
from agent import tool_guardrails as loops, tool_result_classification as effects
from tools.registry import registry
print(json.dumps([
    [*registry.get_all_tool_names(), *toolsets._HERMES_CORE_TOOLS],
    [*loops.IDEMPOTENT_TOOL_NAMES, *getattr(effects, "NO_EFFECT_TOOL_NAMES", ())],
    [*loops.MUTATING_TOOL_NAMES, *getattr(effects, "FILE_MUTATING_TOOL_NAMES", ())],
]))
"""
    if not list(hermes.executable.parents[1].glob("lib/*/site-packages/agent/tool_result_classification.py")):
        probe = probe.replace(", tool_result_classification as effects", "; effects = None")
    done = hermes.execute(hermes.executable.parent / "python", "-c", probe)
    built_in, reading, writing = json.loads(done.stdout.splitlines()[-1])
    assert len(built_in) > 50 and [name for name in built_in if not tools.builtin_access(name)] == []
    assert {name for name in reading if tools.builtin_access(name) != "read"} == {"browser_console"}
    assert {tools.builtin_access(name) for name in writing} == {"write"}
    manual = (ROOT / "docs/reference/policy-manifest.md").read_text()
    beyond = [name for name in tools.READ if name not in reading and name in built_in]
    assert [name for name in ["browser_console", *beyond] if f"`{name}`" not in manual] == []
