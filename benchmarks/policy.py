"""The policy with 30 rules, beside cedarpy with the same rules, and the shell hook beside a bare Python."""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import cedarpy

from hermes_tool_policy import plugin
from hermes_tool_policy.engine import tools
from hermes_tool_policy.engine.days import read_day, today
from hermes_tool_policy.engine.limits import LIMITS
from hermes_tool_policy.engine.parse import parse
from hermes_tool_policy.logs import read_decisions
from hermes_tool_policy.manifest.presets import preset_text

from .measure import BIN, finish, median_times, process, report

BATCH = 50
ROUNDS = 150
IDS = {"task_id": "9a6d5ea5-d1a2-4df0-9551-1ba6db2a9d6f", "tool_call_id": "call_2_0"}
IDS["turn_id"] = f"20260101_052854_2e129b:{IDS['task_id']}:844a3c19"
IDS["api_request_id"] = f"{IDS['turn_id']}:api:1"
SESSION = "20260101_052854_2e129b"
# Ordinary lines of about 200 characters. As among real agents' lines, a third or so have a here-document.
LINES = [
    "cd ~/site/docs && git log --since='2 days ago' --oneline -- guide/ reference/ | grep -v 'Merge branch' "
    '| head -n 20 > recent-changes.txt 2>&1 && echo "Found $(wc -l < recent-changes.txt) new commits."',
    "grep -rn --include='*.py' --include='*.toml' -E 'retry_limit|RETRY_LIMIT' /srv/billing/src /srv/billing/tests "
    "/srv/billing/pyproject.toml 2>/dev/null | grep -v '/migrations/' | cut -c1-160 | head -50",
    "cd /srv/billing && git status --short && git diff --stat origin/main -- src/billing/invoices.py "
    "tests/test_invoices.py && git log -5 --date=short --pretty=format:'%h %ad %an %s' origin/main | head -20",
    'for name in nginx postgresql redis-server billing-worker; do echo "== $name"; systemctl is-active -- "$name" '
    '|| systemctl status --no-pager --lines=15 -- "$name.service" | tail -n 20; done; df -h /srv',
    "jq -r '.results[] | select(.status == \"failed\") | [.id, .suite, .error.message] | @tsv' "
    "/srv/billing/build/test-results.json | sort | uniq -c | sort -rn | head -n 25 > ~/site/docs/failed-tests.tsv",
    "cat > ~/site/docs/backups.md <<'EOF'\n# Backups\n\nLast night's backup of the billing database finished at "
    "03:12.\n\n- Size: 4.2 GB\n- Restore test: passed\n- Next run: tomorrow\nEOF\nwc -l ~/site/docs/backups.md",
    "cd ~/site/docs && cat >> status.md <<EOF\n\n## Status on $(date +%F)\n\nHost: $(uname -n)\n"
    "All scheduled jobs finished, and the queue of invoices is empty.\nNo action is needed today.\nEOF\n"
    "tail -n 8 status.md",
]


def rules(home: Path) -> tuple[dict, str]:
    """Return the same 30 rules as a manifest and as Cedar policies."""
    names = sorted(tools.WRITE - {"write_file", "terminal"})[:26]
    entries = {name: {"action": "deny" if number % 3 else "allow"} for number, name in enumerate(names)}
    cedar = [
        f'{"forbid" if entry["action"] == "deny" else "permit"}(principal, action == Action::"{name}", resource);'
        for name, entry in entries.items()
    ]
    entries["read_file"] = {"action": "allow", "paths": {"never": ["~/.ssh", "**/.env"]}}
    entries["write_file"] = {"action": "allow", "paths": {"within": ["~/site/docs"]}}
    entries["terminal"] = {"action": "allow", "deny_args": {"command": [r"\bgit\s+push\b"]}}
    entries["mcp__github__get_*"] = {"access": "read", "action": "allow"}
    permit = 'permit(principal, action == Action::"{}", resource) {};'.format
    cedar += [
        permit("read_file", f'unless {{ context.path like "{home}/.ssh/*" || context.path like "*/.env" }}'),
        permit("write_file", f'when {{ context.path like "{home}/site/docs/*" }}'),
        permit("terminal", 'unless { context.command like "*git push*" }'),
        'permit(principal, action, resource) when { context.tool like "mcp__github__get_*" };',
    ]
    assert len(entries) == len(cedar) == 30
    return {"mode": "enforce", "tools": entries}, "\n".join(cedar)


def batch(call):
    def run():
        for _ in range(BATCH):
            call()

    return run


def shell_hook(tool: str, args: dict):
    """Return a rival that is the shell hook's whole process for one call."""
    event = {"hook_event_name": "pre_tool_call", "session_id": SESSION, "extra": IDS}
    event |= {"tool_name": tool, "tool_input": args}
    return process(BIN / "hermes-tool-policy-hook", stdin=json.dumps(event).encode())


def command_lines(home: Path, manifest: dict, hook, ask_cedar) -> None:
    """Set up the same rules in a second profile, whose terminal has the preset's `commands` and a place to write."""
    profile, first_profile = home / ".hermes-commands", os.environ["HERMES_HOME"]
    (profile / "tool-policy").mkdir(parents=True)
    terminal = parse(preset_text("read-only-terminal").encode(), "preset", "").dump()["tools"]["terminal"]
    entries = manifest["tools"] | {"terminal": terminal | {"paths": {"within": ["~/site/docs"]}}}
    (profile / "tool-policy" / "policy.yaml").write_text(json.dumps(manifest | {"tools": entries}))
    os.environ["HERMES_HOME"] = str(profile)
    ratios = []
    for line in LINES:
        assert 190 <= len(line) <= 210
        cedar_call = ask_cedar("terminal", command=line)
        call = partial(hook, tool_name="terminal", args={"command": line}, session_id=SESSION, **IDS)
        cedar, took = median_times([batch(cedar_call), batch(call)], ROUNDS // 3)
        ratios.append(took / cedar)
    shell_hooks = [shell_hook("terminal", {"command": line}) for line in LINES]
    bare, *hooked = median_times([process(sys.executable, "-c", "import json"), *shell_hooks], ROUNDS // 5)
    os.environ["HERMES_HOME"] = first_profile
    assert {line["rule"] for line in read_decisions(profile)} == {"tools.terminal"}
    what = "whole plugin call for a 200-character command, over cedarpy's decision"
    report(what, median(ratios), f"median of {len(LINES)} lines, {min(ratios):.1f} to {max(ratios):.1f}", at_most=2)
    detail = f"{median(hooked) * 1e3:.1f} and {bare * 1e3:.1f} ms"
    report("shell hook for a 200-character command, over `import json`", median(hooked) / bare, detail, at_most=1.5)


def time_middleware(profile: Path, manifest: dict, hooks: dict) -> None:
    """Time what the plugin does for one request under every limit: both API events and the middleware."""
    path = profile / "tool-policy" / "policy.yaml"
    limits = {"limits": dict.fromkeys(LIMITS, 10**12), "prices": {"m": {"input": 3, "output": 15}}}
    path.write_text(json.dumps(manifest | limits, indent=1))
    fields = {**IDS, "session_id": SESSION, "api_mode": "chat_completions", "model": "m"}
    sent = []

    def request():
        hooks["pre_api_request"](approx_input_tokens=4000, **fields)
        hooks["llm_execution"](request={"model": "m"}, next_call=sent.append, **fields)
        hooks["post_api_request"](usage={"total_tokens": 4000}, **fields)

    (seconds,) = median_times([batch(request)], ROUNDS)
    assert len(sent) == BATCH * ROUNDS and read_day(str(profile), today()).cost > 0
    took = seconds / BATCH
    report("middleware and API events, % of a 100 ms request", took / 0.1 * 100, f"{took * 1e6:.0f} µs", at_most=1)
    path.write_text(json.dumps(manifest, indent=1))


def main(home: Path) -> None:
    profile = home / ".hermes"
    (profile / "tool-policy").mkdir(parents=True)
    (home / "site" / "docs").mkdir(parents=True)
    os.environ.update(HOME=str(home), HERMES_HOME=str(profile))
    manifest, cedar_text = rules(home)
    (profile / "tool-policy" / "policy.yaml").write_text(json.dumps(manifest, indent=1))
    page = str(home / "site" / "docs" / "index.md")
    calls = {
        "write_file": {"path": page, "content": "A line of the page.\n" * 20},
        "read_file": {"path": page},
        "terminal": {"command": "git status --short"},
    }

    # Cedar at its best: policies and entities are parsed once.
    policies, entities = cedarpy.PolicySet.from_str(cedar_text), cedarpy.Entities.from_json_str("[]")

    def ask_cedar(tool, **context):
        """Cedar's decision on a call that it allows, ready to time."""
        request = {"principal": 'Agent::"docs"', "action": f'Action::"{tool}"', "resource": f'Tool::"{tool}"'}
        request["context"] = {"tool": tool, **context}
        decide = partial(cedarpy.is_authorized, request, policies, entities)
        assert decide().allowed
        return decide

    hooks = {}
    plugin.register(SimpleNamespace(register_hook=hooks.__setitem__, register_middleware=hooks.__setitem__))
    hook = hooks["pre_tool_call"]
    assert hook(tool_name="write_file", args={"path": str(home / "elsewhere")})["action"] == "block"

    def plugin_call(tool):
        return batch(lambda: hook(tool_name=tool, args=calls[tool], session_id=SESSION, **IDS))

    rivals = [batch(ask_cedar("write_file", path=page)), *map(plugin_call, calls)]
    cedar, *whole = (seconds / BATCH * 1e6 for seconds in median_times(rivals, ROUNDS))
    assert sum(line["decision"] == "allow" for line in read_decisions(profile)) == len(calls) * BATCH * ROUNDS
    for tool, took in zip(calls, whole, strict=True):
        detail = f"{took:.0f} and {cedar:.0f} µs"
        report(f"whole plugin call for {tool}, over cedarpy's decision", took / cedar, detail, at_most=1)

    command_lines(home, manifest, hook, ask_cedar)
    time_middleware(profile, manifest, hooks)

    shell_hooks = [shell_hook(tool, args) for tool, args in calls.items()]
    bare, *hooked = median_times([process(sys.executable, "-c", "import json"), *shell_hooks], ROUNDS)
    assert sum(line["adapter"] == "shell" for line in read_decisions(profile)) == len(calls) * ROUNDS
    for tool, took in zip(calls, hooked, strict=True):
        detail = f"{took * 1e3:.1f} and {bare * 1e3:.1f} ms"
        report(f"shell hook for {tool}, over `import json`", took / bare, detail, at_most=1.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
    finish()
