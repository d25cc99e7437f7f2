"""What a trial is given and what it can see: the model's settings, the Hermes installation and the sandbox."""

import json
import os
import subprocess
import venv

import pytest

from hermes_eval.trials import installation, model, sandbox
from hermes_eval.trials.folders import Folders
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


HERMES_SETTINGS = r"""
reasoning: [off, "off", yes, No, "on", y, n, ~, "null", "", "=", "<<"]
numbers: [100_000, "100_000", 010, "010", 0x1f, 0o17, 12:30, "12:30", 1e3, 1.0e-5, 1.0e+20, .inf,
  "1.5", 09, "2026-01-02"]
texts: ["a\x85b", "\u2028", "\x7f", "😀", "tab\t", " lead", "two\nlines\n", "# no comment",
  "a: b", "a?b", "? a", ":a", "a:", "http://h:1/?q=[1]"]
order: {z: 1, a: 2, z: 3}
"""


def test_a_trials_config_means_to_hermes_what_the_users_files_mean(hermes, tmp_path):
    live = write(
        tmp_path, "config.yaml", "model: {default: m, context_length: 100_000}\nagent: {reasoning_effort: off}"
    )
    more = write(tmp_path, "more.yaml", HERMES_SETTINGS + f"long: {'word  word ' * 40}end\n")
    setup = model.resolve(Home(tmp_path), None, None, None, more)
    trial = write(tmp_path, "trial.yaml", setup.config_yaml())

    load = "import json, sys, yaml; print(json.dumps([yaml.safe_load(open(name, 'rb')) for name in sys.argv[1:]]))"
    done = hermes.execute(hermes.executable.with_name("python"), "-c", load, live, more, trial)
    live_read, more_read, trial_read = json.loads(done.stdout)

    assert trial_read["model"] == live_read["model"] == {"default": "m", "context_length": 100000}
    assert trial_read["agent"]["reasoning_effort"] is False
    assert repr({key: trial_read[key] for key in more_read}) == repr(more_read)
    assert trial_read["tools"] == {"tool_search": {"enabled": "off"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ("MINE=abc\nLAB_KEY=${MINE}-1", "abc-1"),
        ("LAB_KEY=${FROM_SHELL}", "shell"),
        ('FROM_SHELL=file\nLAB_KEY="${FROM_SHELL}"', "file"),
        ("LAB_KEY=${UNSET:-fallback}", "fallback"),
        ("not a setting!\nLAB_KEY=two words # and a comment\nBARE", "two words"),
        ('LAB_KEY="a\\"b"', 'a"b'),
        ("LAB_KEY=pasted\u200b-key\0", "pasted-key"),
    ],
)
def test_dotenv_is_read_as_hermes_reads_it(tmp_path, monkeypatch, lines, key, encoding):
    monkeypatch.setattr(os, "environ", {"FROM_SHELL": "shell"})
    write(tmp_path, "config.yaml", "model: {default: m, provider: custom, api_key: '${LAB_KEY}'}")
    (tmp_path / ".env").write_text(lines, encoding, newline="\r\n")
    assert model.resolve(Home(tmp_path), None, None, None, None).env == {"LAB_KEY": key}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_soul_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "soul.md").write_text("Sei höflich.\nImmer.\n", encoding, newline=newline)
    assert model.resolve(Home(tmp_path), "m", URL, tmp_path / "soul.md", None).soul == "Sei höflich.\nImmer.\n"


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


def test_without_a_working_bubblewrap_only_a_trial_that_runs_no_program_starts(tmp_path, monkeypatch):
    write(tmp_path, "bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n").chmod(
        0o700
    )
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    tasks = [{"id": "a", "input": "Go.", "grading": {"deterministic": ["tool_calls < 5"]}}]
    flags = ["--hermes", need("false"), "--model", "m", "--base-url", URL]
    assert report_of(tmp_path, tasks, *flags, "--isolation", "none", code=1)["isolation"] == "none"
    refusal = run_eval(tmp_path, *flags, code=2).stderr
    assert all(part in refusal for part in ("'terminal'", "No permissions", "apt install", "--isolation none"))
    flags += ["--toolsets", "file"]
    write(tmp_path, "evals/e.json", {"tasks": [tasks[0] | {"grading": {"deterministic": [{"check": "./made.sh"}]}}]})
    assert "what the agent wrote" in run_eval(tmp_path, *flags, code=2).stderr
    report = report_of(tmp_path, tasks, *flags, code=1)
    assert report["isolation"] == "none" and "No permissions" in report["isolation_reason"] in report["warnings"][0]
    assert "--isolation bubblewrap" in run_eval(tmp_path, *flags, "--isolation", "bubblewrap", code=2).stderr

    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in sandbox.choose([], []).reason


@pytest.mark.parametrize("reference", ["${LAB_KEY}", "${env:LAB_KEY}", "${ env: LAB_KEY }"])
def test_a_reference_to_a_key_is_resolved_or_refused(tmp_path, reference):
    config = {"model": {"default": "m", "provider": "custom", "base_url": URL, "api_key": reference}}
    found = subject(tmp_path, config, dotenv="LAB_KEY=lab-key-1\n")
    assert (found.config["model"]["api_key"], found.env["LAB_KEY"]) == ("${LAB_KEY}", "lab-key-1")
    with pytest.raises(Error, match="`api_key` refers to LAB_KEY, which is not set"):
        subject(tmp_path, config)


def test_a_key_from_a_secret_source_reaches_the_trial_and_no_report(hermes, tmp_path, monkeypatch):
    vault = write(tmp_path, "op", "#!/bin/sh\nprintf heron-from-the-vault\n")
    vault.chmod(0o700)
    source = {"enabled": True, "binary_path": str(vault), "env": {"LAB_KEY": "op://lab/model/key"}}
    hermes.configure(secrets={"onepassword": source})
    config = hermes.home / "config.yaml"
    config.write_text(config.read_text().replace('"api_key": "x"', '"api_key": "${env:LAB_KEY}"'))
    before = sorted(hermes.home.rglob("*"))
    offline = write(tmp_path, "python", f'#!/bin/sh\nexec unshare -rn {hermes.executable.parent}/python "$@"\n')
    offline.chmod(0o700)
    monkeypatch.setattr(installation.Install, "needs_python", lambda _: offline)

    def resolve():
        return model.resolve(Home(hermes.home), None, None, None, None, hermes=str(hermes.executable))

    found = resolve()

    assert found.env["LAB_KEY"] == "heron-from-the-vault" and "heron-from-the-vault" in found.secrets
    assert sorted(hermes.home.rglob("*")) == before
    vault.write_text("#!/bin/sh\necho 'not signed in' >&2; exit 1\n")
    with pytest.raises(Error, match=r"LAB_KEY|`secrets:`"):
        resolve()
