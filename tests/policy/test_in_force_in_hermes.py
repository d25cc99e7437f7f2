"""Each way in which real Hermes runs without the policy is told, and is quiet again once it is mended."""

import json
import shlex
import sys

import pytest

from hermes_tool_policy.wiring.loader import loaded_package
from tests.policy.test_in_hermes import DONE, NO_WRITES, denied, every_release, results, set_up, write
from tests.support.programs import ROOT, run
from tests.support.scripted_model import use

STRICT = f"mode: enforce\n{NO_WRITES}\n"


def told(hermes):
    """Return the policy's problems in `check`. `status` must have as many, and both must exit accordingly."""
    env = {key: hermes.env[key] for key in ("HOME", "HERMES_HOME", "TZ")}
    run("hermes-eval", "collect", env=env)
    status = json.loads(hermes.execute("hermes-tool-policy", "status", "--json").stdout)
    code = 1 if status["problems"] else 0
    check = run("hermes-eval", "check", "--json", "--ignore=tool_errors", "--ignore=collector", env=env, code=code)
    problems = json.loads(check.stdout)["problems"]
    assert [problem["kind"] for problem in problems] == ["policy"] * len(status["problems"])
    return [f"{problem['summary']}. {problem['detail']}" for problem in problems]


def writes(hermes, name):
    """Have the agent try to write a file. Returns whether it could."""
    hermes.model.script(name, use(write(hermes.cwd / name)), DONE)
    assert "Done." in hermes.chat(f"[[{name}]] go")
    assert (hermes.cwd / name).exists() != denied(*results(hermes, name))
    return (hermes.cwd / name).exists()


@pytest.mark.parametrize(("adapter", "words"), [("plugin", "plugins.enabled"), ("shell", "no longer in config.yaml")])
def test_restoring_an_old_config_makes_check_exit_1(hermes, adapter, words):
    old = (hermes.home / "config.yaml").read_bytes()
    assert writes(hermes, "before")
    set_up(hermes, adapter, STRICT)
    assert not told(hermes)
    (hermes.home / "config.yaml").write_bytes(old)
    assert writes(hermes, "restored")
    (problem,) = told(hermes)
    assert words in problem
    set_up(hermes, adapter, STRICT)
    assert not told(hermes)
    assert not writes(hermes, "mended") and not told(hermes)


def hide_our_installation(hermes):
    """Run Hermes as its Docker image does, where the home is all that it has of ours. Returns the earlier way."""
    hidden = [sys.prefix, ROOT / "hermes_tool_policy", ROOT / "hermes_eval"]  # Hermes itself is below ROOT
    mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))} && " for folder in hidden)
    plain = hermes.network.enter
    hermes.network.enter = [*plain, "unshare", "--mount", "sh", "-c", f'{mounts}exec "$@"', "sh"]
    assert not hermes.execute("find", *hidden, "-mindepth", "1").stdout
    return plain


@every_release
def test_a_deny_holds_where_only_the_home_is_mounted(hermes):
    set_up(hermes, "plugin", STRICT + "limits: {cost: 1}\nprices: {qwen3-30b: {input: 1, output: 1}}")
    plain = hide_our_installation(hermes)
    assert not writes(hermes, "contained") and "Nothing is written here" in results(hermes, "contained")[0]
    hermes.network.enter = plain
    assert not told(hermes)


def test_a_shell_hook_where_only_the_home_is_mounted_is_told(hermes):
    set_up(hermes, "shell", STRICT)
    plain = hide_our_installation(hermes)
    assert writes(hermes, "through")
    hermes.network.enter = plain
    (problem,) = told(hermes)
    assert "could not run the shell hook" in problem and "For the plugin" in problem


def test_a_damaged_copy_is_told_until_the_next_install(hermes):
    set_up(hermes, "plugin", STRICT)
    (loaded_package(hermes.home) / "engine" / "rules.py").unlink()
    assert writes(hermes, "unloaded")
    (problem,) = told(hermes)
    assert "failed to load" in problem and "engine.rules" in problem
    set_up(hermes, "plugin", STRICT)
    assert not writes(hermes, "mended") and not told(hermes)


def test_a_shell_hook_whose_venv_is_gone_lets_calls_through(hermes):
    set_up(hermes, "shell", f"{STRICT}on_error: deny\n")
    for name in ("config.yaml", "shell-hooks-allowlist.json"):
        path = hermes.home / name
        path.write_text(path.read_text().replace("/hermes-tool-policy-hook", "/gone/hermes-tool-policy-hook"))
    assert writes(hermes, "through")
    (problem,) = told(hermes)
    assert "cannot be run" in problem and "even with `on_error: deny`" in problem


@every_release
def test_a_plugin_that_hermes_failed_to_load(hermes):
    set_up(hermes, "plugin", STRICT)
    loader = hermes.home / "plugins" / "tool-policy" / "__init__.py"
    source = loader.read_text()
    loader.write_text(f"{source}\nraise RuntimeError('dictionary changed size')\n")
    assert writes(hermes, "unloaded")
    (problem,) = told(hermes)
    assert "Failed to load plugin 'tool-policy': dictionary changed size" in problem
    loader.write_text(source)
    assert not writes(hermes, "loaded") and not told(hermes)


def test_tools_that_ran_in_safe_mode_had_no_decision(hermes):
    set_up(hermes, "plugin", STRICT)
    hermes.env["HERMES_SAFE_MODE"] = "1"
    assert writes(hermes, "unseen")
    (problem,) = told(hermes)
    assert "tools ran with no decision" in problem
    del hermes.env["HERMES_SAFE_MODE"]
    assert not writes(hermes, "seen") and not told(hermes)
