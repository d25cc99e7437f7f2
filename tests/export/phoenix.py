"""The export, read back from a real Phoenix. `make test-phoenix` runs this; `make test` does not."""

import json
import shutil
import subprocess
import sys
import time

from tests.support.programs import BIN, ROOT, run

PHOENIX = ROOT / ".cache" / "phoenix" / "bin" / "phoenix"
URL = "http://127.0.0.1:6006"
GET = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"


def test_phoenix_shows_each_run_with_its_calls_and_tokens(network, tmp_path):
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(tmp_path),
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }

    def inside(*command):
        return subprocess.run([*network.enter, *command], env=env, capture_output=True, text=True, timeout=120)

    def wait_for(path, is_ready):
        for _ in range(300):
            answer = inside(sys.executable, "-c", GET, URL + path)
            if answer.returncode == 0 and is_ready(answer.stdout):
                return answer.stdout
            assert server.poll() is None, "Phoenix has exited"
            time.sleep(1)
        raise AssertionError(f"{path}: {answer.stdout}{answer.stderr}")

    home = shutil.copytree(ROOT / "examples" / "recorded", tmp_path / "home")
    run("hermes-eval", "collect", "--home", home)
    records = [json.loads(line) for line in (home / "eval" / "eval.jsonl").read_text().splitlines()]
    server = subprocess.Popen([*network.enter, PHOENIX, "serve"], env=env, cwd=tmp_path)  # ends with the namespace
    wait_for("/healthz", bool)

    done = inside(BIN / "hermes-eval", "export", "otlp", "--home", home, "--endpoint", URL, "--json")

    assert done.returncode == 0, done.stderr
    sent = json.loads(done.stdout)["spans"]
    answer = wait_for("/v1/projects/default/spans?limit=1000", lambda text: len(json.loads(text)["data"]) == sent)
    spans = json.loads(answer)["data"]
    runs = [span for span in spans if span["span_kind"] == "AGENT"]
    calls = [span["attributes"] for span in spans if span["span_kind"] == "LLM"]
    assert sorted(span["name"] for span in runs) == sorted(record["agent_type"] for record in records)
    assert sum(span["status_code"] == "ERROR" for span in runs) == sum(record["failed"] for record in records)
    assert len(calls) == sum(record["api_calls"] for record in records)
    assert sum(call["llm.token_count.prompt"] for call in calls) == sum(record["input_tokens"] for record in records)
    assert {call["llm.model_name"] for call in calls} <= {model for record in records for model in record["models"]}
