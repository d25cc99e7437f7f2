"""Senders that fail, hang or overlap; the heartbeat; and real Hermes with a stand-in for ntfy."""

import http.server
import json
import shlex
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.programs import BIN, until
from tests.support.scripted_model import Reply, Script

JOINER = "\u2060"


class Receiver(http.server.ThreadingHTTPServer):
    """Takes ntfy's messages and a monitor's pings, on a socket that already listens."""

    def __init__(self, listener):
        super().__init__(None, Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.is_down = False
        self.reply = b"OK"
        self.received = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def take(self):
        received, self.received = self.received, []
        return received


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if not self.server.is_down:
            self.server.received.append((self.path, body))
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()
        self.wfile.write(self.server.reply)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except FileNotFoundError:
        return False


def start_notify(me, script):
    command = shlex.join(["sh", "-c", script])
    return subprocess.Popen([BIN / "hermes-eval", "notify", "--home", me.home, "--command", command], cwd=me.home)


def test_a_hanging_sender_is_killed_with_its_children(me):
    me.failed()
    command = shlex.join(["sh", "-c", f"sleep 600 & echo $! > {me.home}/pid; wait"])
    assert "did not end within 2 s" in me.run("notify", "--command", command, "--timeout", "2s", code=1).stderr
    until(lambda: not is_alive(int((me.home / "pid").read_text())), 10)
    assert "ended badly" in me.notify()


def test_a_notifier_that_is_stopped_takes_its_sender_along(me):
    me.failed(ago=600)
    notifier = start_notify(me, "sleep 1; sleep 600 & echo $! > new; mv new pid; wait")  # once notify is waiting
    until((me.home / "pid").exists)
    notifier.terminate()
    assert notifier.wait() == 1
    until(lambda: not is_alive(int((me.home / "pid").read_text())), 10)
    assert "ended badly" in me.notify()


def test_two_notifiers_at_once_send_one_message(me):
    me.failed(ago=600)
    notifiers = [start_notify(me, "sleep 1; cat >> sent") for _ in range(2)]
    assert [notifier.wait() for notifier in notifiers] == [0, 0]
    assert (me.home / "sent").read_text().count("ended badly") == 1


def test_a_test_message_changes_nothing(me):
    me.failed()
    assert me.notify("--test").endswith("this is a test. Alerts will arrive here.\n")
    assert "cannot be started" in me.run("notify", "--test", "--command", "no-such-sender", code=1).stderr
    assert "ended badly" in me.notify()


def test_the_heartbeat_follows_only_a_good_pass(me):
    with Receiver(socket.create_server(("127.0.0.1", 0))) as monitor:
        me.configure(f"notify: {{heartbeat_url: '{monitor.url}/key'}}")
        me.notify()
        assert monitor.take() == [("/key", "")]
        me.failed(), me.notify_in_vain()
        assert monitor.take() == []
        me.notify()
        assert monitor.take() == [("/key", "")]
        monitor.is_down = True
        assert "the heartbeat failed: HTTP 503" in me.run("notify", "--command", "true").stderr


@pytest.mark.parametrize("reply", ["OK (not found)", "OK (rate limited)"])
def test_a_ping_that_healthchecks_ignored_is_a_failed_heartbeat(me, reply):
    with Receiver(socket.create_server(("127.0.0.1", 0))) as monitor:
        me.configure(f"notify: {{command: 'true', heartbeat_url: '{monitor.url}/key'}}")
        assert "called heartbeat_url" in me.text("notify", "--test")
        assert monitor.take() == [("/key", "")]
        monitor.reply = reply.encode()
        for done in (me.run("notify"), me.run("notify", "--test", code=1)):
            assert f"the heartbeat failed: HTTP 200: {reply}" in done.stderr
            assert "/key" not in done.output


def test_text_stays_text_on_a_platform_with_markup(me, tmp_path):
    name = "--to x\n<b>[a](b) @everyone media:/etc/hostname [[as_document]]"
    me.cron.change("a1", name=name)
    me.failed(name)
    hermes = tmp_path / "hermes"
    hermes.write_text('#!/bin/sh\necho "$HERMES_HOME $*" > "$0.args"; cat > "$0.text"')
    hermes.chmod(0o755)
    me.run("notify", "--to", "telegram", "--hermes", hermes)
    assert hermes.with_suffix(".args").read_text() == f"{me.home} -p default send --to telegram\n"
    text = hermes.with_suffix(".text").read_text()
    assert "<b>[a](b) @everyone media:/etc/hostname [[as_document]]" in text.replace(JOINER, "")
    assert [live for live in ("\n<", "<b", "](", "@e", "media:", "[[") if live in text] == []


@pytest.mark.parametrize(
    ("config", "args", "cause"),
    [
        ("", [], "alerts have nowhere to go"),
        ("", ["--to", "a", "--command", "b"], "not both"),
        ("", ["--command", "'a"], "No closing quotation"),
        ("", ["--command", " "], "the command is empty"),
        ("", ["--to", "a", "--via", "ghost"], "no profile 'ghost'"),
        ("notify: {to: a, command: b}", [], "not both"),
        ("notify: {too: a}", [], "notify.too: unknown key"),
        ("notify: {command: []}", [], "notify.command: expected text"),
        ("notify: {to: a, via: ghost}", [], "notify.via: unknown value"),
        ("notify: {to: a, remind_after: 24}", [], "notify.remind_after: '24' is not a length of time"),
        ("notify: {to: a, heartbeat_url: nowhere}", [], "notify.heartbeat_url: it must be an http"),
    ],
)
def test_wrong_use(me, config, args, cause):
    me.configure(config)
    assert cause in me.refused("notify", *args)


def test_with_real_hermes_a_job_fails_and_recovers(hermes, network):
    def ours(*args, code=0):
        done = hermes.execute(BIN / "hermes-eval", *args)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stderr

    def fire(reply):
        hermes.model.scripts[:] = [Script("digest", [reply], match="Write the digest")]
        hermes.fire(job)
        ours("collect")

    name = "$(touch x) MEDIA:/a.pdf [[as_document]]"
    job = hermes.cron_job(name, "Write the digest.")
    hermes.profile("docs")
    (hermes.home / "eval").mkdir()
    (hermes.home / "eval" / "config.yaml").write_text(json.dumps({"notify": {"to": "ntfy", "timeout": "3m"}}))
    with Receiver(network.listen()) as ntfy:
        (hermes.home / ".env").write_text(f"NTFY_SERVER_URL={ntfy.url}\nNTFY_TOPIC=alerts\n")
        assert "not configured" in ours("notify", "--test", "--via", "docs", code=1)

        fire(Reply(status=400, forever=True))
        ntfy.is_down = True
        assert "HTTP 503" in ours("notify", code=1)
        ntfy.is_down = False
        (hermes.home / "active_profile").write_text("docs")  # which has no channel
        ours("notify"), ours("notify")
        (hermes.home / "active_profile").unlink()
        ((topic, text),) = ntfy.take()
        assert topic == "/alerts"
        assert f"cron:{name}: 1 of 1 run ended badly, since " in text.replace(JOINER, "")

        fire(Reply("The digest."))
        ours("notify"), ours("notify")
        ((_, text),) = ntfy.take()
        assert text.replace(JOINER, "").endswith(f"Recovered: cron:{name}\n")
    assert not list(hermes.home.parent.rglob("x"))
