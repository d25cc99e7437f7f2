"""Five pieces of work in real Hermes, of which three do not get done."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.programs import BIN, need, until
from tests.support.scripted_model import Call, Reply, use
from tests.support.stores import fingerprints

OK = {"good": True, "lost": False, "script": False, "finished card": True, "open card": False}
# Hermes' own pruning, with a limit of none in place of 1,000.
PRUNE_ALL_FIRINGS = """
from cron import executions
executions.MAX_TERMINAL_EXECUTIONS = 0
executions.finish_execution(executions.create_execution("other", source="builtin")["id"], success=True)
assert executions.list_executions() == []
"""


class RefusingChannel(BaseHTTPRequestHandler):
    """An ntfy server that takes no message."""

    def do_POST(self):
        self.send_error(500)

    def log_message(self, *_):
        pass


@contextmanager
def refusing_channel(hermes):
    with HTTPServer(None, RefusingChannel, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = hermes.network.listen()
        url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        (hermes.home / ".env").write_text(f"NTFY_SERVER_URL={url}\nNTFY_TOPIC=alerts\nNTFY_HOME_CHANNEL=alerts\n")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
    (hermes.home / ".env").unlink()


def create_and_fire(hermes, name, *options):
    job = re.search(r"job: (\w+)", hermes.command("cron", "create", "every 1h", *options, "--name", name))[1]
    hermes.fire(job)
    return job


def do_the_work(hermes):
    """Run five jobs, and return their ids by name."""
    read = use(Call("read_file", {"path": str(hermes.write("notes.md", "Friday.\n"))}))
    hermes.model.script("good", read, Reply("All quiet."))
    hermes.model.script("lost", read, Reply("The digest."))
    (hermes.home / "scripts").mkdir(exist_ok=True)
    (hermes.home / "scripts" / "backup.sh").write_text("echo 'disk is full, password=hunter2' >&2\nexit 3\n")
    ids = {"good": create_and_fire(hermes, "good", "[[good]]")}
    ids["script"] = create_and_fire(hermes, "script", "--no-agent", "--script", "backup.sh")
    with refusing_channel(hermes):
        ids["lost"] = create_and_fire(hermes, "lost", "[[lost]]", "--deliver", "ntfy")
    ids["finished card"] = hermes.card("finished card", "default")
    ids["open card"] = hermes.card("open card", "default", "--max-retries", "1")
    complete = use(Call("kanban_complete", {"summary": "Written."}))
    hermes.model.script("finished", read, complete, Reply("Done."), match=ids["finished card"])
    hermes.model.script("open", Reply("I will get to it.", forever=True), match=ids["open card"])
    hermes.command("kanban", "dispatch")
    until(lambda: hermes.log().count("Turn ended") == 4 and not hermes.network.processes())
    return ids


def assert_the_answers(hermes, ids, *wrapper):
    """Returns the problems by name."""

    def ask(*args, code=0):
        done = hermes.execute(*wrapper, BIN / "hermes-eval", *args)
        assert (done.returncode, done.stderr) == (code, "")
        assert "hunter2" not in done.stdout
        return done.stdout

    listed = json.loads(ask("jobs", "--json"))
    found = {item["name"]: (item["id"], item["ok"]) for item in listed["jobs"] + listed["cards"]}
    assert found == {name: (ids[name], OK[name]) for name in OK}
    problems = json.loads(ask("check", "--json", code=1))["problems"]
    by_id = {problem["job_id"] or problem["card_id"]: problem for problem in problems}
    assert len(problems) == 3
    assert set(by_id) == {ids[name] for name in OK if not OK[name]}
    assert "<h1>2 jobs and 1 card need attention</h1>" in ask("panel", "--out", "-")
    return {name: by_id[ids[name]] for name in OK if not OK[name]}


def test_five_pieces_of_work(hermes):
    read_only = (need("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev")
    ids = do_the_work(hermes)
    before = fingerprints(hermes.home)
    hermes.execute(BIN / "hermes-eval", "collect").check_returncode()
    assert_the_answers(hermes, ids)
    problems = assert_the_answers(hermes, ids, *read_only)
    assert fingerprints(hermes.home) == before
    assert problems["script"]["detail"].startswith("Script failed: exited with code 3: disk is full")
    assert problems["lost"]["detail"].startswith("Not delivered")
    assert problems["open card"]["detail"] == "The worker left its card open"

    # A gateway fires the good job again, slowly, and its dispatcher gives the open card up.
    step = use(Call("terminal", {"command": "date +%N"}), stall=1)
    hermes.model.script("again", step, step, step, Reply("All quiet."), match=re.escape("[[good]]"))
    jobs_file = hermes.home / "cron" / "jobs.json"
    content = json.loads(jobs_file.read_text())
    content["jobs"][0]["next_run_at"] = first_end = content["jobs"][0]["last_run_at"]
    jobs_file.write_text(json.dumps(content))
    gateway = hermes.start("gateway", "run")

    def is_over():
        assert gateway.poll() is None, hermes.console.read_text()
        assert_the_answers(hermes, ids)
        card = assert_the_answers(hermes, ids, *read_only)["open card"]
        has_fired = json.loads(jobs_file.read_text())["jobs"][0]["last_run_at"] != first_end
        return has_fired and card["summary"] == "given up after 1 failed attempt"

    until(is_over, 240)
    hermes.execute(BIN / "hermes-eval", "collect").check_returncode()
    assert assert_the_answers(hermes, ids)["open card"]["id"] == problems["open card"]["id"]
    assert "database is locked" not in hermes.log()
    assert_a_failure_outlasts_hermes_memory(hermes, ids["script"], problems["script"]["since"])


def assert_a_failure_outlasts_hermes_memory(hermes, script_job, failed_at):
    """Check that a failure is kept when the script is mended, Hermes prunes the firing and the index is deleted."""
    hermes.execute(BIN / "hermes-eval", "grade").check_returncode()
    (hermes.home / "scripts" / "backup.sh").write_text("true\n")
    hermes.fire(script_job)
    hermes.execute(hermes.executable.with_name("python"), "-c", PRUNE_ALL_FIRINGS).check_returncode()
    shutil.rmtree(hermes.home / "cron" / "output" / script_job)
    assert "disk is full" not in hermes.command("cron", "list") + (hermes.home / "cron" / "jobs.json").read_text()
    (hermes.home / "eval" / "index.db").unlink()
    hermes.execute(BIN / "hermes-eval", "failures", "--week", failed_at[:10], "--save").check_returncode()
    [weekly] = (hermes.home / "eval").glob("weekly-failure-*.md")
    assert "Script failed" in weekly.read_text() and "disk is full" in weekly.read_text()
    assert "hunter2" not in (hermes.home / "eval" / "attempts.jsonl").read_text()
