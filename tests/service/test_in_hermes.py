"""From `setup` to a delivered alert and back, in real Hermes: on a host, and in the layout of its Docker image."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.product.test_install import REACHES_THE_INDEX, base_of
from tests.support.programs import BIN, ROOT, need, until
from tests.support.scripted_model import Call, Reply, use
from tests.support.stores import fingerprints

from .phone import Phone

CAUSE = "the backup disk is full"
OURS = "/opt/data/.local/bin/hermes-eval"


def succeed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def add_backup_script(profile_dir, then=""):
    (profile_dir / "scripts").mkdir(exist_ok=True)
    (profile_dir / "scripts" / "backup.sh").write_text(f"echo '{CAUSE}{then}' >&2; exit 3\n")
    return ["cron", "create", "every 1d", "--no-agent", "--script", "backup.sh", "--name"]


def hermes_files(home):
    """Return the files of the home, without our data and what Hermes writes as it runs."""
    changing = re.compile(r"(^|/)(logs|cron)/|^(profiles/\w+/)?tool-policy/")
    return {name: digest for name, digest in fingerprints(home).items() if not changing.search(name)}


def test_setup_alone_leads_to_an_alert_and_uninstall_all_leaves_no_trace(hermes, network):
    docs = hermes.profile("docs")
    job = re.search(r"job: (\w+)", hermes.command(*add_backup_script(hermes.home), "nightly backup"))[1]
    with Phone(network.listen()) as phone:
        (docs / ".env").write_text(phone.env_file)
        before = hermes_files(hermes.home)
        succeed(hermes.execute("hermes-eval", "setup"))
        assert "this is a test" in phone.take()

        hermes.fire(job)
        command = hermes.crontab.read_text().split(" ", 5)[5]
        succeed(hermes.execute("env", "-i", f"HOME={hermes.env['HOME']}", "PATH=/usr/bin:/bin", "sh", "-c", command))
        alert = phone.take()
        assert CAUSE in alert and "/why nightly backup\n" in alert and "/mute nightly backup 1d" in alert

    succeed(hermes.execute("hermes-eval", "uninstall", "--all"))
    after = hermes_files(hermes.home)
    assert {name: after.get(name) for name in before} == before
    assert not [name for name in after if re.search("hermes-eval|tool-policy", name)]
    assert hermes.crontab.read_text() == "" and CAUSE in (hermes.home / "eval" / "attempts.jsonl").read_text()


def container(hermes, *more):
    """What to put before a command so that it sees the system, Hermes, the home at /opt/data, and nothing else."""
    venv = hermes.executable.resolve().parents[1]
    prefix, _ = base_of(venv / "bin" / "python")
    words = [need("bwrap"), "--unshare-pid", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in ("/usr", "/etc", "/bin", "/lib", "/lib64", prefix, venv, *more):
        words += ["--ro-bind-try", path, path]
    words += ["--bind", hermes.home, "/opt/data", "--chdir", "/opt/data", "env", "HOME=/opt/data", "TMPDIR=/tmp"]
    return [*words, "HERMES_HOME=/opt/data", f"PATH={venv}/bin:/usr/bin:/bin"]


def install_into_the_home(hermes, folder):
    subprocess.run([BIN / "uv", "build", "-q", "--wheel", "--python", sys.executable, "-o", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    _, python = base_of(hermes.executable.with_name("python"))
    index = {name: value for name, value in os.environ.items() if name.upper().startswith(REACHES_THE_INDEX)}
    uv = (BIN / "uv").resolve()
    certificates = [value for value in index.values() if Path(value).is_absolute()]
    words = [*container(hermes, wheel, uv, *certificates), uv, "tool", "install", "-q", "--python", python, wheel]
    subprocess.run(words, env=index, check=True)


def fetch_tab(hermes, inside):
    hermes.spawn(*inside, "hermes", "dashboard", "--no-open", "--port", "9119")
    until(lambda: "HERMES_DASHBOARD_READY" in hermes.console.read_text(), seconds=240)
    code = """if True:
        import re, urllib.request as web
        token = re.search(r'SESSION_TOKEN__="([^"]+)', web.urlopen("http://127.0.0.1:9119/").read().decode())[1]
        address = "http://127.0.0.1:9119/api/plugins/hermes-eval/page"
        print(web.urlopen(web.Request(address, headers={"Authorization": f"Bearer {token}"})).read().decode())"""
    return json.loads(succeed(hermes.execute(sys.executable, "-c", code)))


def test_everything_works_where_only_the_home_is_mounted(hermes, network, tmp_path):
    inside = container(hermes)

    def do(*command):
        return succeed(hermes.execute(*inside, *command))

    install_into_the_home(hermes, tmp_path)
    assert hermes.execute(*inside, "test", "-e", BIN / "hermes-eval").returncode == 1
    name = "$(touch x) MEDIA:/opt/data/private.pdf"
    (hermes.home / "private.pdf").write_text("%PDF")
    job = re.search(r"job: (\w+)", do("hermes", *add_backup_script(hermes.home, ": /opt/data/private.pdf"), name))[1]
    with Phone(network.listen()) as phone:
        (hermes.home / ".env").write_text(phone.env_file)
        assert f"every 15 minutes: {OURS} tick pass" in do(OURS, "setup", "--scheduler", "manual")
        assert "this is a test" in phone.take()
        hermes.spawn(*inside, "hermes", "gateway", "run")
        do("hermes", "cron", "run", job)

        # Hermes would cut a path out of the reply, and attach its file.
        assert name in phone.ask("/jobs", expecting="NOT DONE")
        assert f"{CAUSE}: /opt/data/private.pdf" in phone.ask(f"/why {name}", expecting=CAUSE)
        phone.ask(f"/mute {name} 2d", expecting="is muted until")
        do(OURS, "tick")
        assert CAUSE not in phone.take()
        phone.ask(f"/mute {job} off", expecting="not muted")
        do(OURS, "tick")
        assert CAUSE in phone.take()
        assert hermes.model.ledger == [] and not list(hermes.home.rglob("x"))

        skill = (hermes.home / "skills" / "hermes-eval" / "SKILL.md").read_text()
        commands = [line.replace("JOB", job) for line in re.findall(rf"`({OURS} .*)`", skill) if "RUN" not in line]
        calls = [Call("terminal", {"command": command}) for command in commands]
        look = Call("skill_view", {"name": "hermes-eval"})
        hermes.model.script("why", use(look), use(*calls), Reply("Its disk is full."), match="why did the backup")
        phone.ask("why did the backup fail?", expecting="Its disk is full.")
    first, second, _ = hermes.model.served("why")
    assert "hermes-eval: Find why a cron job or card failed" in first.request["messages"][0]["content"]
    assert "Did a job get done" in first.calls[0]["result"]
    results = [call["result"] for call in second.calls]
    assert len(results) == 5 and CAUSE in results[0] and CAUSE in results[1]
    assert all(re.search(r'"exit_code": [01]\b', result) for result in results)
    assert "skill_view" in (hermes.home / "tool-policy" / "decisions.jsonl").read_text()
    assert CAUSE in fetch_tab(hermes, inside)["html"]
