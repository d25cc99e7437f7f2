"""Real Hermes against the scripted model, then the installed collector."""

import json
import os
import time
from collections import Counter

import pytest

from tests.support.programs import run, until
from tests.support.scripted_model import Call, Reply, use


def true_figures(entries):
    replies = [entry for entry in entries if entry.status == 200]
    return {
        "api_calls": len(replies),
        "api_errors": sum(entry.status not in (200, None) for entry in entries),
        "tools": Counter(call["name"] for entry in replies for call in entry.calls),
        "input_tokens": sum(entry.prompt_tokens for entry in replies),
        "output_tokens": sum(entry.completion_tokens for entry in replies),
        "cached_tokens": sum(entry.cached_tokens for entry in replies),
        "peak_context_tokens": max(entry.prompt_tokens for entry in replies),
        "models": ["qwen3-30b"],
    }


@pytest.mark.hermes("0.19.0", "0.13.0")
def test_a_good_run_a_provider_error_and_a_killed_run(hermes):
    read = Call("read_file", {"path": str(hermes.write("a.txt", "notes\n"))})
    missing, shell = Call("read_file", {"path": "missing.txt"}), Call("terminal", {"command": "echo hi"})
    search = Call("search_files", {"pattern": "notes", "path": "."})
    hermes.model.script("good", use(read, search), use(shell, cached_tokens=2048), Reply("Done."))
    hermes.model.script("refused", use(missing, search), Reply(status=400, forever=True))
    hermes.model.script("killed", use(shell), Reply(hang=True))
    hermes.chat("[[good]] Read and build")
    hermes.fire(hermes.cron_job("nightly", "[[refused]] Write the report"))
    process = hermes.start("chat", "-q", "[[killed]] Build it", "-Q")
    hermes.model.wait({"killed": 2})
    until(lambda: hermes.log().count("tool terminal completed") == 2)
    process.kill()
    process.wait()

    def collect_twice():
        for _ in range(2):
            assert run("hermes-eval", "collect", "--home", hermes.home, "--tz", "UTC").stderr == ""
        return [json.loads(line) for line in (hermes.home / "eval" / "eval.jsonl").read_text().splitlines()]

    assert len(collect_twice()) == 2  # nothing shows yet that the third is dead
    os.utime(hermes.home / "logs" / "agent.log", (time.time() - 3600,) * 2)
    records = collect_twice()
    assert [(r["agent_type"], r["outcome"], r["failed_reasons"], r["tool_errors"]) for r in records] == [
        ("cli", "completed", [], 0),
        ("cron:nightly", "error", ["error", "tool_errors"], 1),
        ("cli", "unknown", ["no_ending"], 0),
    ]
    for record, name in zip(records, ("good", "refused", "killed"), strict=True):
        wanted = true_figures(hermes.model.served(name))
        assert {key: record[key] for key in wanted} == wanted
