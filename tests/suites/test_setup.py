"""What a trial is given and what it can see: the model's settings, the Hermes installation and the sandbox."""

import json
import os
import subprocess
import venv

import pytest

from hermes_eval.suites.trial import installation, model, sandbox
from hermes_eval.suites.trial.folders import Folders
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from tests.support.programs import need

from .helpers import report_of, run_eval, write

URL = "http://127.0.0.1:9/v1"  # only ever written into settings


def subject(home, config, name=None, base_url=None, dotenv=""):
    write(home, "config.yaml", config), write(home, ".env", dotenv), write(home, "SOUL.md", "Live.")
    return model.resolve(Home(home), name, base_url, None, None)


def test_a_profile_gives_its_providers_key_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    dotenv = "\ufeffexport DEEPSEEK_API_KEY = 'ours' \r\nOPENROUTER_API_KEY=theirs\r\n# DEEPSEEK_TOKEN=old\r\n"
    found = subject(tmp_path, "model: {default: m, provider: deepseek}\nhooks: {a: b}\n", dotenv=dotenv)
    assert (found.env, found.soul, "hooks" in found.config) == ({"DEEPSEEK_API_KEY": "ours"}, "Live.", False)


def test_a_key_stays_out_of_the_config_and_away_from_another_address(tmp_path):
    named = [{"name": "Lab", "base_url": URL, "api_key": "lab-key-1"}, {"name": "Far", "api_key": "far-key-1"}]
    config = {"model": {"default": "m", "provider": "custom:lab"}, "custom_providers": named}
    found = subject(tmp_path, config)
    assert found.secrets == ["lab-key-1"] and "-key-1" not in json.dumps(found.config)

    moved = subject(tmp_path, config, base_url=URL + "/other")
    assert moved.model == "m" and "lab-key-1" not in moved.secrets
    assert subject(tmp_path, "not: [even yaml", "m", URL).soul is None


@pytest.mark.parametrize(
    ("config", "base_url", "message"),
    [
        ("model: {default: m, provider: nous}", None, "signs in"),
        ("agent: {}", None, "no model"),
        ("model: m", "localhost:8000", "must be an http"),
    ],
)
def test_settings_that_cannot_work(tmp_path, config, base_url, message):
    with pytest.raises(Error, match=message):
        subject(tmp_path, config, base_url=base_url)


@pytest.mark.parametrize("launcher", ["symlink", "script"])
@pytest.mark.parametrize("user", ["as-is", "not-root"])
def test_a_hermes_inside_the_live_home_runs_while_that_home_is_hidden(tmp_path, launcher, user):
    """The layout of Hermes' own installer, with a space in the path, and a stand-in that lists what it sees."""
    need("bwrap"), need("unshare")
    live = tmp_path / "my home" / ".hermes"
    source = live / "hermes-agent"
    venv.create(source / "venv", symlinks=True)
    write(next(source.glob("venv/lib/python*/site-packages")), "hermes.pth", f"{source}\n")
    write(source, "hermes_cli/__init__.py", "__version__ = '9.9'")
    for secret in (live / "auth.json", source / ".env", source / "evals" / "e.yaml"):
        write(secret.parent, secret.name, "CANARY")
    look = f"import os, hermes_cli; os.system('grep -rs ^CANARY \"{tmp_path}\"; touch \"{source}/x\"'); print('ran')"
    program = write(
        source, "venv/bin/hermes", f"#!/bin/sh\n'''exec' \"{source}/venv/bin/python\" \"$0\"\n' '''\n{look}\n"
    )
    program.chmod(0o700)
    entry = write(live.parent, ".local/bin/hermes", f'#!/usr/bin/env bash\nunset PYTHONPATH\nexec "{program}" "$@"\n')
    entry.chmod(0o700)
    if launcher == "symlink":
        entry.unlink(), entry.symlink_to(program)

    found = installation.find(str(entry))
    box = sandbox.choose(found.paths, [live, source / ".env", source / "evals"])
    become = ["unshare", "--map-user=1000", "--map-group=1000"] if user == "not-root" else []
    with Folders() as folders:
        done = subprocess.run(
            [*become, *box.wrap([str(entry)], folders, network=False)], capture_output=True, text=True
        )

    assert (found.version, box.name, done.stdout) == ("9.9", "bubblewrap", "ran\n"), done.stderr
    assert not (source / "x").exists() and box.shows(source / "hermes_cli") and not box.shows(live / "auth.json")


def test_a_check_has_no_capabilities_and_a_network_of_its_own():
    need("bwrap")
    with Folders() as folders:
        look = ["sh", "-c", "grep CapEff /proc/self/status; readlink /proc/self/ns/net"]
        printed = subprocess.check_output(sandbox.choose([], []).wrap(look, folders, network=False), text=True).split()
    assert int(printed[1], 16) == 0 and printed[2] != os.readlink("/proc/self/ns/net")


def test_without_a_working_bubblewrap_the_reason_is_recorded(tmp_path, monkeypatch):
    write(tmp_path, "bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n").chmod(
        0o700
    )
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    tasks = [{"id": "a", "input": "Go.", "grading": {"deterministic": ["tool_calls < 5"]}}]
    flags = ["--hermes", need("false"), "--model", "m", "--base-url", URL]
    report = report_of(tmp_path, tasks, *flags, code=1)
    assert report["isolation"] == "none" and "No permissions" in report["isolation_reason"] in report["warnings"][0]
    assert "--isolation bubblewrap" in run_eval(tmp_path, *flags, "--isolation", "bubblewrap", code=2).stderr

    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in sandbox.choose([], []).reason
