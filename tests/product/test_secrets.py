"""No form of secret, wherever it is planted, reaches a file that we write or anything that we print or send."""

import json
import shlex
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from hermes_eval.cli import main as hermes_eval
from hermes_tool_policy import plugin
from hermes_tool_policy.cli import main as tool_policy
from hermes_tool_policy.common.masking import forget_secrets
from tests.suites.helpers import command, task, write
from tests.support.logs import Log
from tests.support.scripted_model import Call, Reply
from tests.support.secrets import FORMS, WORD
from tests.support.stores import Cron, Kanban, State

DOTENV = f"SHOP_TOKEN=old-{WORD}-jam\n"
PLANTED = [*FORMS, f"deploy old-{WORD}-jam now"]  # nothing but the profile's .env gives the last one away
# Every other command is run, also one that is added later. These change the machine, or need Hermes.
NOT_RUN = {"install", "uninstall", "setup", "init", "run", "rehearse", "review", "rescore", "mute", "unmute", "mark"}


@pytest.fixture
def receiver():
    """Return a local server that keeps the body of each request."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", bodies=bodies)
        server.shutdown()


def plant(home):
    """Give each form a cron job that has it in its name, prompt, calls, answer and error, a script job and a card."""
    write(home, ".env", DOTENV)
    write(home, "tool-policy/policy.yaml", "mode: enforce\ndefaults: {write: deny}\n")
    hooks = {}
    plugin.register(SimpleNamespace(register_hook=hooks.__setitem__, register_middleware=hooks.__setitem__))
    cron, state, board = Cron(home), State(home), Kanban(home)
    log = Log(datetime.fromtimestamp(int(time.time()) - 7200).isoformat())
    for number, form in enumerate(PLANTED):
        job, name = f"{number:012x}", f"{number} {form}"
        at, session = log.now.timestamp(), f"cron_{job}_{log.now:%Y%m%d_%H%M%S}"
        result = json.dumps({"output": form, "error": form})
        log.cron(f"Running job '{name}' (ID: {job})").start(session, form, "cron").reply(session)
        log.tool_error(session, result).reply(session).end(session, f"error({form})")
        log.cron(f"Job '{name}' failed: RuntimeError: {form}", "ERROR").wait(10)
        cron.job(job, name, prompt=form)
        cron.fire(job, at, took=5, error=f"RuntimeError: {form}")
        cron.job(f"f{job[1:]}", f"script {number}", script="sync.py", no_agent=True)
        cron.fire(f"f{job[1:]}", at, took=1, error=f"Script exited with code 1\nstderr:\n{form}")
        board.card(f"t_{number:08x}", form, "blocked", last_failure_error=form)
        board.attempt(f"t_{number:08x}", at, "blocked", summary=form, error=form)

        request = {"id": "c1", "function": {"name": "terminal", "arguments": json.dumps({"command": form})}}
        state.session(session, at + 1, source="cron", system_prompt=f"You are Hermes.\n{form}")
        state.message(session, at + 1.1, "user", form)
        state.message(session, at + 2, "assistant", "", tool_calls=json.dumps([request]))
        state.message(session, at + 2.5, "tool", result, tool_call_id="c1")
        state.message(session, at + 3.5, "assistant", form)
        hooks["pre_tool_call"](tool_name="terminal", args={"command": form}, session_id=session)
    write(home, "logs/agent.log", log.text)


def call(program, *words):
    """Run a command as a new process would, and return all that it printed."""
    forget_secrets()
    return CliRunner().invoke(program, list(map(str, words)), catch_exceptions=False).output


def commands(group, words=()):
    """Return each command below a group, with the words that call it."""
    for name in group.list_commands(click.Context(group)):
        found = group.get_command(click.Context(group), name)
        if name in NOT_RUN:
            continue
        if isinstance(found, click.Group):
            yield from commands(found, (*words, name))
        else:
            yield (*words, name), found


def all_outputs(folder, receiver):
    """Run every command in each of its formats, and return what it printed, by its command line."""
    printed = {"collect": call(hermes_eval, "collect")}
    runs = [run["run_id"] for run in json.loads(call(hermes_eval, "runs", "--json", "--limit", 1000))]
    assert len(runs) >= len(PLANTED)
    arguments = {
        "show": [[run] for run in runs[::10]],
        "transcript": [[run] for run in runs],
        "draft-task": [[run] for run in runs[::10]],
        "expect": [["0" * 12]],
        "notify": [["--command", shlex.join(["tee", "-a", str(folder / "phone")])]],
        "otlp": [["--endpoint", receiver.url]],
        "langfuse": [["--url", receiver.url]],
    }
    for program in (hermes_eval, tool_policy):
        for words, found in commands(program):
            options = {name for parameter in found.params for name in parameter.opts}
            formats = [[], *([name] for name in ("--json", "--markdown", "--full") if name in options)]
            if words == ("transcript",):
                formats = [["--json"]]
            for given in arguments.get(words[-1], [[]]):
                for flags in formats:
                    printed[" ".join([program.name, *words, *given, *flags])] = call(program, *words, *given, *flags)
    printed["sent"] = "".join(receiver.bodies)
    return printed


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_no_secret_in(texts):
    found = []
    for name, text in texts.items():
        if isinstance(text, bytes):
            text = text.decode(errors="replace")
        if WORD in text:
            found.append(f"{name}: {text[max(0, text.index(WORD) - 100) : text.index(WORD) + 30]!r}")
    assert not found, "\n".join(found)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk-lf-1")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "sk-lf-1")
    monkeypatch.chdir(tmp_path)
    plant(tmp_path / "home")
    return tmp_path / "home"


def test_no_secret_of_a_profile_is_written_printed_or_sent(home, tmp_path, receiver):
    hermes_files = [path for path in files_in(home) if "tool-policy" not in path.parts]

    printed = all_outputs(tmp_path, receiver)

    written = {path: data for path, data in files_in(tmp_path).items() if path not in hermes_files}
    assert_no_secret_in(printed | written)
    assert "<secret>" in printed["sent"]
    assert all(b"<secret>" in written[path] for path in (tmp_path / "phone", home / "eval/eval.jsonl"))
    assert len(written[home / "tool-policy/decisions.jsonl"].splitlines()) == len(PLANTED)


def test_what_an_earlier_release_stored_is_masked_when_shown_and_in_the_file_by_rescore(home, tmp_path, receiver):
    call(hermes_eval, "collect")
    records = [json.loads(line) for line in (home / "eval/eval.jsonl").read_text().splitlines()]
    for record, form in zip(records, PLANTED, strict=False):
        record.update(job_name=form, agent_type=f"cron:{form}", end_reason=form)
        record["errors"] = [{"source": "cron", "tool": None, "text": form, "count": 1}]
    for path in (home / "eval").iterdir():
        if path.is_file():
            path.unlink()
    (home / "logs/agent.log").write_text("")
    lines = "".join(json.dumps(record) + "\n" for record in records)
    for name in ("eval.jsonl", "amendments.jsonl", "superseded.jsonl"):
        write(home, f"eval/{name}", lines)

    assert_no_secret_in(all_outputs(tmp_path, receiver))
    call(hermes_eval, "rescore")

    assert_no_secret_in(files_in(home / "eval"))
    assert len((home / "eval/eval.jsonl").read_text().splitlines()) == len(records)


def test_no_secret_of_a_trial_is_written_printed_or_sent(hermes, tmp_path, receiver, monkeypatch):
    write(hermes.home, ".env", DOTENV)
    files = {f"{number}.txt": form for number, form in enumerate(PLANTED)}
    reads = [Call("read_file", {"path": name}) for name in files]
    writes = [Call("write_file", {"path": f"copy-{name}", "content": form}) for name, form in files.items()]
    every_form = "\n\n".join(sorted(PLANTED, key=lambda form: "BEGIN" in form))  # a key with no end hides the rest
    hermes.model.script("tell", Reply(calls=reads), Reply(calls=writes), Reply(every_form))
    graders = [{"answer_matches": WORD[:4] + r"\w{4}"}, "tool_calls == 0"]
    planted = task("tell", *graders, toolsets=["file"], files=files) | {"input": f"[[tell]]\n{every_form}"}
    write(tmp_path, "evals/e.json", {"tasks": [planted]})
    out = tmp_path / "out"
    flags = ["--like-profile", "--capture-traces", "--out", out, "--html", out / "a.html", "--junit", out / "a.xml"]
    flags += ["--markdown", out / "a.md", "--json", "--no-retry"]

    done = hermes.execute(*command(hermes, tmp_path / "evals", "--eval", "e", *flags))

    (attempt,) = json.loads(done.stdout)["results"][0]["trials"][0]["attempts"]
    assert [grader["passed"] for grader in attempt["graders"]][1:3] == [True, False]  # graders see the real text
    assert len(attempt["tool_calls"]) == 2 * len(PLANTED)
    monkeypatch.setenv("HERMES_HOME", str(hermes.home))
    printed = {"run": done.stdout + done.stderr, "transcript": call(hermes_eval, "transcript", "tell", "--full")}
    call(hermes_eval, "export", "otlp", "--endpoint", receiver.url)
    printed["sent"] = "".join(receiver.bodies)
    assert_no_secret_in(printed | files_in(out) | files_in(hermes.home / "eval"))
    assert "<secret>" in printed["sent"] and "<secret>" in printed["transcript"]
