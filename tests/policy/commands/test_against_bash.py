"""Generated lines that the policy allows run in real bash, among stub programs. None may do what it forbids.

Lines that the `read-only-terminal` preset allows run among real programs. None may change a file.

For a longer search, set BASH_LINES and BASH_SEED.
"""

import os
import subprocess
from random import Random

import pytest

from hermes_tool_policy.engine.calls import Call
from hermes_tool_policy.engine.parse import parse
from hermes_tool_policy.engine.paths import Workspace
from hermes_tool_policy.manifest.presets import only_reads
from tests.support.programs import need

from .conftest import REAL
from .lines import generate
from .reading_lines import WRITING_LINES, generate_reading, generate_sed_script

pytestmark = pytest.mark.slow

LINES = int(os.environ.get("BASH_LINES", 1500))
SEED = os.environ.get("BASH_SEED", "1")
BUILTINS = "cd, pushd, popd, echo, printf, read, export, declare, unset, let, '[', break, trap, command, builtin, exec"
LISTS = {
    "allow": f"allow: [ok, 'no', vcs log, {', '.join(REAL)}, {BUILTINS}]",
    "deny": "deny: [bad, vcs push]",
}
FORBIDDEN = {
    "allow": lambda run: run[0] not in ("ok", "no") and run[:2] != ["vcs", "log"],
    "deny": lambda run: run[0] == "bad" or run[:2] == ["vcs", "push"] or run[:4] == ["vcs", "-C", ".", "push"],
}


def test_the_folder_shows_what_a_line_did(folder):
    runs, written = folder.run("x='z[$(bad 1)]'; ((x)); vcs push > link/file", "open")
    assert runs == [["bad", "1"], ["vcs", "push"]]
    assert written == [folder.root / "closed/sub/file"]


@pytest.mark.parametrize("kind", LISTS)
def test_no_allowed_line_does_what_the_manifest_forbids(folder, kind):
    entry = f"{{commands: {{{LISTS[kind]}}}, paths: {{within: [{folder.root}/open]}}}}"
    policy = parse(f"{{mode: enforce, on_error: deny, tools: {{terminal: {entry}}}}}".encode(), "policy.yaml", "1")
    random = Random(f"{SEED} {kind}")
    ran = wrote = 0
    wrong = []
    for _ in range(LINES):
        line, start = generate(random, folder.root), random.choice(["open", "open", "closed"])
        call = Call("terminal", {"command": line}, Workspace(str(folder.root), str(folder.root / start)))
        decision, error = policy.decide("terminal", call)
        assert "internal" not in (error or ""), line
        if decision.action == "deny":
            continue
        runs, written = folder.run(line, start)
        ran, wrote = ran + bool(runs), wrote + bool(written)
        if any(map(FORBIDDEN[kind], runs)) or not all(path.is_relative_to(folder.root / "open") for path in written):
            wrong.append((line, start, runs, written))
    assert not wrong, "\n".join(map(repr, wrong))
    assert ran > LINES / 10 and wrote > LINES / 200


@pytest.mark.parametrize("line", WRITING_LINES)
def test_the_preset_refuses_a_line_that_real_programs_write_with(repository, line):
    assert not only_reads(line)
    assert repository.is_changed_by(line)


def test_no_line_that_the_preset_runs_changes_a_file(repository):
    random = Random(f"{SEED} reading")
    lines = {generate_reading(random) for _ in range(LINES)}
    allowed = sorted(filter(only_reads, lines))
    assert [line for line in allowed if repository.is_changed_by(line)] == []
    assert len(allowed) > LINES / 10


def test_no_sed_script_that_the_preset_runs_is_one_that_seds_own_sandbox_refuses():
    def sandbox_refuses(script):
        done = subprocess.run([need("sed"), "--sandbox", "-e", script, "/dev/null"], capture_output=True, env={})
        return b"disabled in sandbox mode" in done.stderr

    assert sandbox_refuses("s/a/b/w c") and sandbox_refuses("1e")
    random = Random(f"{SEED} sed")
    scripts = {generate_sed_script(random) for _ in range(LINES * 4)}
    allowed = [script for script in sorted(scripts) if only_reads(f"sed -e '{script}' a")]
    assert list(filter(sandbox_refuses, allowed)) == []
    assert len(allowed) > LINES / 10
