"""Install outside the checkout, as a user who is not root and has a space in the home path."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.hermes import Hermes
from tests.support.logs import CASES
from tests.support.programs import BIN, ROOT, need
from tests.support.scripted_model import Call, Reply, use

pytestmark = pytest.mark.slow

REACHES_THE_INDEX = ("SSL_CERT", "UV_INDEX", "UV_DEFAULT_INDEX", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def pytest_generate_tests(metafunc):
    pythons = metafunc.config.getoption("python")
    ways = [(python, source) for python in pythons for source in ("wheel", "git")] if pythons else None
    metafunc.parametrize(("python", "source"), ways or [(sys.executable, "wheel")])


@pytest.fixture
def user_home():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder) / "the operator"


def as_nobody(home, *needed):
    """Return what to put before a command. Root's Pythons can lie in closed folders, so they are shown past those."""
    if os.geteuid() != 0:
        return []
    nobody = pwd.getpwnam("nobody")
    subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
    closed = {path: [up for up in (*path.parents[::-1], path) if not up.stat().st_mode & 0o001] for path in needed}
    mounts = [word for top in {ups[0] for ups in closed.values() if ups} for word in ("--tmpfs", top)]
    for path in (path for path in needed if closed[path]):
        mounts += [word for up in path.parents[-2::-1] for word in ("--dir", up)] + ["--ro-bind", path, path]
    drop = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
    return [need("bwrap"), "--dev-bind", "/", "/", *mounts, *drop]


def base_of(python):
    code = "import os, sys; print(sys.base_prefix); print(os.path.realpath(sys.executable))"
    return map(Path, subprocess.check_output([need(python), "-c", code], text=True).splitlines())


def test_an_installed_copy_does_every_job(hermes, user_home, python, source):
    agent = Hermes(hermes.release, user_home, hermes.network, hermes.model)
    shutil.copy(CASES["0.19/cron-twice"], agent.home / "logs" / "agent.log")
    if source == "wheel":
        subprocess.run([BIN / "uv", "build", "-q", "--python", sys.executable, "-o", user_home, ROOT], check=True)
        (package,) = user_home.glob("*.whl")
    else:
        subprocess.run([need("git"), "clone", "-q", "--no-hardlinks", ROOT, user_home / "clone"], check=True)
        package = f"git+{(user_home / 'clone').as_uri()}"
    prefix, interpreter = base_of(python)
    hermes_prefix, _ = base_of(agent.executable.with_name("python"))
    user = as_nobody(user_home, *{prefix, hermes_prefix, BIN.parent, agent.executable.parents[1]})
    agent.env["PATH"] = f"{user_home}/bin:{user_home}/.local/bin:/usr/bin:/bin"

    index = {name: value for name, value in os.environ.items() if name.upper().startswith(REACHES_THE_INDEX)}
    install = [*user, BIN / "uv", "tool", "install", "-q", "--python", interpreter, package]
    subprocess.run(install, env=agent.env | index, cwd=user_home, check=True)

    def do(*command, code=0):
        done = agent.execute(*user, *command)
        assert done.returncode == code, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    assert do("id", "-u") != "0\n" or os.geteuid() != 0  # a user's own network namespace calls that user root
    assert do("score-run", agent.home / "logs" / "agent.log").count('"cron:daily-digest"') == 2
    assert do("hermes-eval", "collect").startswith("2 new runs")
    service = do("hermes-eval", "install", "--scheduler", "systemd", "--dry-run")
    assert f'ExecStart="{user_home}/.local/bin/hermes-eval" collect --home "{agent.home}"' in service

    do("hermes-tool-policy", "init", "--preset", "read-only", "--mode", "enforce")
    do("hermes-tool-policy", "install")
    do("hermes-eval", "setup", "--no-alerts")
    assert f"'{user_home}/.local/bin/hermes-eval' tick pass" in agent.crontab.read_text()
    write = Call("write_file", {"path": str(agent.cwd / "made.txt"), "content": "x"})
    agent.model.script("write", use(write), Reply("Blocked."))
    do(agent.executable, "chat", "-Q", "-q", "[[write]] Write it")
    assert not (agent.cwd / "made.txt").exists()
    assert json.loads((agent.home / "tool-policy" / "decisions.jsonl").read_text())["blocked"]
    assert do("hermes-eval", "collect").startswith("1 new run")
    assert ">daily-digest<" in do("hermes-eval", "panel", "--out", "-")
