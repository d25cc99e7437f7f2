"""`commands` inside real Hermes."""

import pytest

from hermes_tool_policy.logs import read_decisions
from tests.policy.test_in_hermes import DONE, results, set_up
from tests.support.schemas import validate
from tests.support.scripted_model import Call, use


@pytest.mark.hermes("0.19.0")
@pytest.mark.parametrize("adapter", ["plugin", "shell"])
def test_only_allowed_lines_run(hermes, adapter):
    reports = hermes.cwd / "reports"
    reports.mkdir()
    entry = f"{{commands: {{allow: [git log, head, cd, echo]}}, paths: {{within: [{reports}]}}}}"
    set_up(hermes, adapter, f"mode: enforce\ntools: {{terminal: {entry}}}")
    lines = ["git log | head", "git log; touch x", "echo a > outside", f"cd {reports} && echo b > b", "echo c > c"]
    hermes.model.script("look", *(use(Call("terminal", {"command": line})) for line in lines), DONE)
    hermes.chat("[[look]] go")

    ran, denied, *_ = results(hermes, "look")
    assert '"exit_code": 0' in ran and "[tool-policy]" not in ran
    assert "`touch x` is not one of the allowed commands" in denied
    assert not (hermes.cwd / "x").exists() and not (hermes.cwd / "outside").exists()
    assert (reports / "b").read_text() == "b\n"
    assert (reports / "c").exists() == (adapter == "plugin")  # only the plugin knows where the last `cd` led
    for line in read_decisions(hermes.home):
        validate("decision", line)
