"""No stdin makes the hook's engine raise or hang, let a denied tool through, or log a broken line."""

import json
import os
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hermes_tool_policy"]):
    from hermes_tool_policy.engine.events import handle
    from hermes_tool_policy.engine.paths import Workspace
    from hermes_tool_policy.engine.payload import read_event

from tests.fuzz import fuzz

MANIFEST = r"""
mode: enforce
tools:
  cronjob: {action: deny}
  read_file: {paths: {never: [~/.ssh, "**/.env"]}}
  search_files: {paths: {never: [/no/such/secret]}}
  patch: {paths: {within: [/no/such/site]}}
  terminal: {deny_args: {command: ['\bgit\s+push\b']}}
"""
CALLS = {
    "cronjob": {"action": "create"},
    "read_file": {"path": "~/.ssh/../.ssh/key"},
    "search_files": {"path": "/no/such", "pattern": "x"},
    "patch": {"mode": "patch", "patch": "*** Begin Patch\n*** Move File: /no/such/site/a -> ../b\n*** End Patch"},
    "terminal": {"command": "TOKEN=abc git push https://u:p@example.test", "workdir": "/no"},
}
USAGE = {"model": "m", "api_duration": 0.5, "usage": {"prompt_tokens": 5}, "error": {"type": "E"}, "tool_count": 3}
SEEDS = [{"hook_event_name": "pre_tool_call", "tool_name": name, "tool_input": args} for name, args in CALLS.items()]
SEEDS += [
    {"hook_event_name": name, "extra": USAGE} for name in ("pre_api_request", "post_api_request", "api_request_error")
]


def send(home, data):
    with tempfile.TemporaryFile() as stdin:
        os.pwrite(stdin.fileno(), data, 0)
        event, fields = read_event(stdin.fileno())
    directive = handle(event, fields, Workspace(str(home)), "shell")
    assert directive is None or json.loads(json.dumps(directive))["message"].startswith("[tool-policy]")
    assert directive or (event, fields["tool_name"]) != ("pre_tool_call", "cronjob")
    logs = list(home.glob("tool-policy/*.jsonl"))
    assert logs or event != "pre_tool_call"
    for log in logs:
        json.loads(log.read_text("utf-8"), parse_constant=int)  # NaN is no JSON
        log.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tool-policy").mkdir()
        Path(folder, "tool-policy", "policy.yaml").write_text(MANIFEST)
        fuzz("hook", lambda data: send(Path(folder), data), (json.dumps(seed).encode() for seed in SEEDS))
