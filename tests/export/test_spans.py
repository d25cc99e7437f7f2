"""`export langfuse` and `export otlp` against a server on loopback, decoded with opentelemetry-proto."""

import base64
import email.utils
import json
import os
import re
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from hermes_eval.outbound import http
from tests.suites.helpers import command, direct, probe, report_of, task, write
from tests.support.programs import ROOT, run
from tests.support.schemas import validate
from tests.support.scripted_model import Call, Reply, use

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk-lf-1", "LANGFUSE_SECRET_KEY": "secret-of-langfuse"}
TRACES, SCORES = "/api/public/otel/v1/traces", "/api/public/scores"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, headers, reply = self.server.answer(self.path, body) or (200, {}, b"{}")
        self.server.requests.append((status, self.path, self.headers, body))
        self.send_response(status)
        for name, value in {**headers, "content-length": len(reply)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def log_message(self, *args):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.planned = f"http://127.0.0.1:{self.server_port}", [], []

    def answer(self, path, body):
        return self.planned.pop(0) if self.planned else None

    def accepted(self, ending):
        return [(head, body) for status, path, head, body in self.requests if status < 300 and path.endswith(ending)]

    def spans(self):
        found = [decode(head, body) for head, body in self.accepted("/v1/traces")]
        return [span for request in found for span in request.resource_spans[0].scope_spans[0].spans]

    def scores(self):
        bodies = [json.loads(body) for _, body in self.accepted(SCORES)]
        return [score for body in bodies for score in (body if isinstance(body, list) else [body])]


def decode(headers, body):
    if headers["content-type"] == "application/x-protobuf":
        return ExportTraceServiceRequest.FromString(body)

    def ids(fields):  # OTLP's JSON spells ids in hex, protobuf's in base64
        return {k: base64.b64encode(bytes.fromhex(v)).decode() if k.endswith("Id") else v for k, v in fields.items()}

    return ParseDict(json.loads(body, object_hook=ids), ExportTraceServiceRequest())


def attributes(span):
    def plain(value):
        kind = value.WhichOneof("value")
        return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)

    return {pair.key: plain(pair.value) for pair in span.attributes}


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OTEL_", "LANGFUSE_"))]:
        monkeypatch.delenv(name)
    with Server() as made:
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


def store(home, count, *more):
    common = {"schema": 1, "profile": "docs", "agent_type": "cron:brief é", "outcome": "completed", "models": ["m"]}
    times = {"started_at": "2026-03-14T09:00:00.250+01:00", "ended_at": "2026-03-14T09:00:10.750+01:00", "wall_s": 10.5}
    usage = {"input_tokens": 900, "cached_tokens": 300, "output_tokens": 0, "latency_s": None, "degraded": False}
    records = [
        {**common, **times, **usage, "run_id": f"r{n}", "session_id": f"s{n}", "failed": n == 0} for n in range(count)
    ]
    write(home, "eval/eval.jsonl", "".join(json.dumps(record) + "\n" for record in [*records, *more]))


def langfuse(home, server, *flags, code=0):
    return run(
        "hermes-eval",
        "export",
        "langfuse",
        "--home",
        home,
        *flags,
        env={**KEYS, "LANGFUSE_HOST": server.url},
        code=code,
    )


def otlp(home, server, *flags, **options):
    return run("hermes-eval", "export", "otlp", "--home", home, "--endpoint", server.url, *flags, **options)


def test_a_real_trial_arrives_with_tags_tool_calls_and_scores(hermes, server, tmp_path):
    reads = use(Call("read_file", {"path": "a.txt"}), Call("read_file", {"path": "gone.txt"}))
    hermes.model.script("read", reads, Reply("It says alpha."))
    write(
        tmp_path, "e.json", {"tasks": [task("read", "tool_calls == 2", files={"a.txt": "alpha"}, expected=["alpha"])]}
    )
    assert hermes.execute(*command(hermes, tmp_path, "--eval", "e", *direct(hermes))).returncode == 0

    langfuse(hermes.home, server)

    root, usage, good, bad = spans = server.spans()
    seen = attributes(root)
    assert seen["langfuse.trace.tags"] == ["eval", "e", "regression", "PASS"]
    assert (seen["langfuse.observation.output"], seen["langfuse.experiment.item.expected_output"]) == (
        "It says alpha.",
        "alpha",
    )
    assert {(span.trace_id, span.parent_span_id) for span in spans[1:]} == {(root.trace_id, root.span_id)}
    assert {attributes(span)["langfuse.experiment.item.root_observation_id"] for span in spans} == {root.span_id.hex()}
    assert [(span.name, span.status.code) for span in (good, bad)] == [("read_file", 1), ("read_file", 2)]
    assert json.loads(attributes(good)["langfuse.observation.input"]) == {"path": "a.txt"}
    tokens = json.loads(attributes(usage)["langfuse.observation.usage_details"])
    assert tokens["input"] == sum(entry.prompt_tokens for entry in hermes.model.served("read"))
    scores = {score["name"]: score["value"] for score in server.scores()}
    assert scores == {"status": "PASS", "passed": 1, "finished": 1, "tool_calls == 2": 1}
    assert seen["langfuse.trace.metadata.claims"] == "not checked"
    assert {score["traceId"] for score in server.scores()} == {root.trace_id.hex()}


def test_the_judges_verdict_on_claims_is_a_score(server, tmp_path):
    report = report_of(tmp_path, [probe("a")])
    claims = {"name": "claims_supported", "type": "model", "passed": False, "checked": True}
    rubric = {"name": "llm_rubric", "type": "model", "passed": True, "score": 0.8}
    report["results"][0]["trials"][0]["attempts"][0]["graders"] = [claims, rubric]

    langfuse(tmp_path / "home", server, "--report", write(tmp_path, "judged.json", report))

    scores = {score["name"]: score["value"] for score in server.scores()}
    assert (scores["claims_supported"], scores["llm_rubric"]) == (0, 0.8)


def test_runs_are_batched_and_sent_once(server, tmp_path):
    store(tmp_path, 5, {"run_id": "timeless", "outcome": "completed"})
    assert "Would send 5 trace(s)" in langfuse(tmp_path, server, "--dry-run").stdout and not server.requests
    assert "1 run(s) without a time" in langfuse(tmp_path, server, "--batch-size", 4).stderr
    assert [path for _, path, _, _ in server.requests] == [TRACES, SCORES] * 3
    headers = server.requests[0][2]
    assert base64.b64decode(headers["authorization"].removeprefix("Basic ")) == b"pk-lf-1:secret-of-langfuse"
    assert headers["x-langfuse-ingestion-version"] == "4"
    root, usage = server.spans()[:2]
    assert (root.start_time_unix_nano, root.end_time_unix_nano) == (1773475200_250000000, 1773475210_750000000)
    assert (root.name, root.status.code, attributes(root)["session.id"]) == ("cron:brief é", 2, "s0")
    assert "langfuse.observation.metadata.latency_s" not in attributes(root)
    details = json.loads(attributes(usage)["langfuse.observation.usage_details"])
    assert details == {"input": 600, "output": 0, "input_cached_tokens": 300}

    store(tmp_path, 6)
    sent = json.loads(langfuse(tmp_path, server, "--json").stdout)

    assert (sent["traces"], sent["already_sent"]) == (1, 5)
    assert len(server.spans()) == len({span.span_id for span in server.spans()}) == 12
    (ledger,) = (tmp_path / "eval" / "exported").iterdir()
    assert ledger.stat().st_mode & 0o777 == 0o600
    for line in ledger.read_text().splitlines():
        validate("exported", json.loads(line))


def test_both_protocols_and_both_commands_carry_the_same_spans(server, tmp_path):
    store(tmp_path / "home", 2)
    report_of(tmp_path, [probe("a", "false")], code=1)
    langfuse(tmp_path / "home", server)
    otlp(tmp_path / "home", server, env={"OTEL_EXPORTER_OTLP_HEADERS": "x-team=a%20b"})
    otlp(tmp_path / "home", server, "--protocol", "http/protobuf", "--again")

    requests = server.accepted("/v1/traces")
    first, second, third = (decode(*request) for request in requests)
    assert first == second == third and len(server.spans()) == 3 * 6
    assert (requests[1][0]["x-team"], requests[2][0]["content-type"]) == ("a b", "application/x-protobuf")
    assert attributes(server.spans()[0])["hermes.score.check: false"] == 0


def test_a_failed_export_goes_on_where_it_stopped(server, tmp_path):
    store(tmp_path, 2)
    server.planned = [(429, {"Retry-After": 1}, b""), None, (401, {}, b"bad key secret-of-langfuse")]
    stderr = langfuse(tmp_path, server, "--batch-size", 2, code=1).stderr
    assert "waiting 1 s" in stderr and "HTTP 401: bad key <secret>" in stderr

    langfuse(tmp_path, server, "--url", f"{server.url}/api/public/otel")  # another spelling of the same server

    assert len(server.spans()) == 4 and len(server.scores()) == len({score["id"] for score in server.scores()}) == 6


def test_retry_after_in_seconds_or_as_a_date_and_within_limits(server):
    date = email.utils.formatdate(time.time() + 100, usegmt=True)
    server.planned = [(429, {"Retry-After": 7}, b""), (503, {"Retry-After": date}, b""), (502, {}, b"")]
    waits = []
    assert http.post(server.url, b"", {}, 30, waits.append).ok
    assert waits == [7, pytest.approx(90, abs=11), 4]
    server.planned = [(429, {"Retry-After": 86400}, b"")] + [(503, {}, b"")] * http.TRIES
    assert "86400 s" in str(http.post(server.url, b"", {}, 30, waits.append))
    assert http.post(server.url, b"", {}, 30, waits.append).status == 503


@pytest.mark.parametrize("status", [302, 307])
def test_keys_do_not_follow_a_redirect(server, tmp_path, status):
    store(tmp_path, 1)
    server.planned = [(status, {"Location": f"{server.url}/elsewhere"}, b"")]
    assert "redirect" in langfuse(tmp_path, server, code=1).stderr
    assert len(server.requests) == 1


def test_a_web_page_is_no_receipt(server, tmp_path):
    store(tmp_path, 1)
    server.planned = [(200, {}, b"\n<!DOCTYPE html><title>Sign in</title>")]
    assert "answered with a web page" in otlp(tmp_path, server, code=1).stderr
    assert json.loads(otlp(tmp_path, server, "--json").stdout)["traces"] == 1


def older_server(path, body):
    """Langfuse before 4.59, behind a proxy with a small limit."""
    if body[:1] == b"[":
        return 400, {}, b""
    if body.count(b"spanId") > 2 or body.count(b"score-create") > 6:
        return 413, {}, b""
    return (207, {}, b'{"successes": [], "errors": []}') if path.endswith("/ingestion") else None


def test_an_older_server_gets_scores_that_a_later_correction_overwrites(server, tmp_path):
    store(tmp_path, 4)
    server.answer = older_server
    langfuse(tmp_path, server)
    first = json.loads((tmp_path / "eval/eval.jsonl").read_text().splitlines()[0])
    write(tmp_path, "eval/amendments.jsonl", json.dumps(first | {"failed": False}) + "\n")
    langfuse(tmp_path, server)

    events = [event for _, body in server.accepted("/api/public/ingestion") for event in json.loads(body)["batch"]]
    assert (len(server.spans()), server.scores(), len({event["id"] for event in events})) == (8, [], 15)
    stored = {(event["body"]["id"], event["body"]["name"], event["timestamp"]): event["body"] for event in events}
    assert len(stored) == 12 and {timestamp for *_, timestamp in stored} == {"2026-03-14T08:00:00.250Z"}
    assert [score["value"] for score in stored.values() if score["name"] == "failed"] == [0, 0, 0, 0]


def test_a_score_that_an_older_server_rejects_is_reported(server, tmp_path):
    store(tmp_path, 1)
    server.planned = [(200, {}, b"{}"), (400, {}, b""), (207, {}, b'{"errors": [{"message": "Invalid name"}]}')]
    assert "1 score(s): Invalid name" in langfuse(tmp_path, server, code=1).stderr


def test_what_a_server_rejects_is_reported_and_not_repeated(server, tmp_path):
    store(tmp_path, 1)
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "too old"})
    server.planned = [
        (200, {}, partial.SerializeToString()),
        (200, {}, b'{"partialSuccess": {"rejectedSpans": "1"}}'),
        (207, {}, b""),
    ]
    assert "2 span(s): too old" in otlp(tmp_path, server, "--protocol", "http/protobuf", code=1).stderr
    stderr = langfuse(tmp_path, server, code=1).stderr
    assert "1 span(s)" in stderr and "some scores" in stderr
    langfuse(tmp_path, server)
    assert len(server.requests) == 3


def test_a_report_of_hermes_cortex_and_one_that_is_gone(server, tmp_path):
    result = {"task_id": "a", "passed": True, "deterministic_scores": {"queue_ok": {"passed": True, "detail": "empty"}}}
    old = write(tmp_path, "old.json", {"eval_name": "e", "timestamp": "2026-03-14T09:00:00+00:00", "results": [result]})
    langfuse(tmp_path, server, "--report", old)
    assert {score["name"] for score in server.scores()} == {"status", "passed", "queue_ok"}
    write(
        tmp_path,
        "eval/suites.jsonl",
        {"schema": 1, "ts": "2026-03-14T09:00:00+00:00", "report": str(tmp_path / "gone")},
    )
    assert "cannot be read" in langfuse(tmp_path, server).stderr


def test_there_is_no_default_address(server, tmp_path):
    assert "--url" in run("hermes-eval", "export", "langfuse", "--home", tmp_path, env=KEYS, code=2).stderr
    assert "--endpoint" in run("hermes-eval", "export", "otlp", "--home", tmp_path, code=2).stderr
    assert "LANGFUSE_SECRET_KEY" in run("hermes-eval", "export", "langfuse", "--url", server.url, code=2).stderr
    store(tmp_path, 1)
    assert "header" in otlp(tmp_path, server, "--header", "a=b\r\nc: d", code=2).stderr and not server.requests


def test_a_server_that_refuses_json_gets_protobuf_unless_json_was_asked_for(server, tmp_path):
    store(tmp_path, 2)
    server.answer = lambda path, body: (415, {}, b"") if body[:1] == b"{" else None
    assert "HTTP 415" in otlp(tmp_path, server, "--protocol", "http/json", code=1).stderr

    otlp(tmp_path, server, "--batch-size", 2)

    assert [status for status, *_ in server.requests] == [415, 415, 200, 200]
    assert len(server.spans()) == 4


def generations(server):
    found = [attributes(span) for span in server.spans()]
    return [one for one in found if one["langfuse.observation.type"] == "generation"]


def test_a_run_that_the_log_still_has_gets_a_span_for_each_call(server, tmp_path):
    shutil.copytree(ROOT / "examples" / "recorded", tmp_path, dirs_exist_ok=True)
    run("hermes-eval", "collect", "--home", tmp_path)
    log = "".join(path.read_text() for path in tmp_path.rglob("agent.log"))
    logged = re.findall(r"API call #\d+: model=(\S+) provider=\S+ in=(\d+) out=(\d+)", log)

    otlp(tmp_path, server)

    keys = "gen_ai.request.model", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"
    sent = [tuple(str(one[key]) for key in keys) for one in generations(server)]
    assert len(logged) > 20 and sorted(sent) == sorted(logged)


def test_the_observers_give_the_calls_once_the_log_is_gone_if_they_add_up(server, tmp_path):
    store(tmp_path, 2)
    reply = {"schema": 1, "event": "post_api_request", "ts": "2026-03-14T09:00:05.000+01:00", "output_tokens": 0}
    lines = [
        {**reply, "session_id": "s0", "model": "m", "prompt_tokens": 400},
        {**reply, "session_id": "s0", "model": "n", "prompt_tokens": 500, "cache_read_tokens": 300},
        {**reply, "session_id": "s1", "model": "m", "prompt_tokens": 400},  # its other call is missing
    ]
    write(tmp_path, "profiles/docs/config.yaml", "{}")
    write(tmp_path, "profiles/docs/tool-policy/metrics.jsonl", "".join(json.dumps(line) + "\n" for line in lines))

    otlp(tmp_path, server)

    keys = "session.id", "gen_ai.request.model", "gen_ai.usage.input_tokens", "gen_ai.usage.cache_read.input_tokens"
    sent = [tuple(one[key] for key in keys) for one in generations(server)]
    assert sent == [("s0", "m", 400, 0), ("s0", "n", 500, 300), ("s1", "m", 900, 300)]


@pytest.mark.parametrize(
    ("calls", "tokens", "models", "priced"),
    [(3, 90_000, ["m"], True), (1, 300_000, ["m"], True), (10, 300_000, ["m"], False), (2, 900, ["m", "n"], False)],
)
def test_summed_tokens_name_a_model_only_if_its_price_would_be_right(server, tmp_path, calls, tokens, models, priced):
    record = {"run_id": "r", "started_at": "2026-03-14T09:00:00+00:00", "outcome": "completed", "output_tokens": 5}
    store(tmp_path, 0, {**record, "api_calls": calls, "input_tokens": tokens, "models": models})

    langfuse(tmp_path, server)

    (usage,) = generations(server)
    assert usage["gen_ai.usage.input_tokens"] == tokens
    for key in "gen_ai.request.model", "langfuse.observation.model.name":
        assert any(key in attributes(span) for span in server.spans()) == priced


def test_a_correction_overwrites_the_scores_and_sends_no_span_twice(server, tmp_path):
    dead = {"schema": 1, "run_id": "r", "started_at": "2026-03-14T23:00:00+00:00", "outcome": "unknown", "failed": True}
    store(tmp_path, 0, dead)
    langfuse(tmp_path, server)
    first = {score["name"]: score for score in server.scores()}
    ended = {**dead, "ended_at": "2026-03-15T03:00:00+00:00", "outcome": "completed", "failed": False}
    write(tmp_path, "eval/amendments.jsonl", json.dumps(ended) + "\n")

    assert json.loads(langfuse(tmp_path, server, "--json").stdout)["corrected"] == 1

    latest = {score["name"]: score for score in server.scores()}
    assert len(server.spans()) == 1 and (first["failed"]["value"], latest["failed"]["value"]) == (1, 0)
    assert all(latest[name][key] == first[name][key] for name in first for key in ("id", "timestamp"))
    requests = len(server.requests)
    langfuse(tmp_path, server)
    assert len(server.requests) == requests


def test_what_the_first_release_sent_is_not_sent_again(server, tmp_path):
    store(tmp_path, 3)
    langfuse(tmp_path, server)
    (ledger,) = (tmp_path / "eval" / "exported").iterdir()
    shutil.copy(ROOT / "tests" / "released" / "v1" / "exported.jsonl", ledger)  # has the first two

    sent = json.loads(langfuse(tmp_path, server, "--json").stdout)

    assert (sent["traces"], sent["already_sent"], sent["corrected"]) == (1, 2, 0)
