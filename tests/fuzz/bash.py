"""No text makes the bash parser raise or hang, and what the log keeps of a line is never judged another way."""

import contextlib
import json

import atheris

with atheris.instrument_imports(include=["hermes_tool_policy"]):
    from hermes_tool_policy.engine.bash import logged
    from hermes_tool_policy.engine.bash.effects import effects_of
    from hermes_tool_policy.engine.bash.verdict import Lists
    from hermes_tool_policy.engine.calls import Undecided
    from hermes_tool_policy.engine.paths import Workspace

from tests.fuzz import fuzz
from tests.policy.commands.lines import ORDINARY

LISTS = Lists(["git", "ls", "cat", "echo", "cd", "sort", "xargs", "sudo systemctl status"], ["git push", "ls -R"])


def judge(data):
    effects = effects_of(data.decode("utf-8", "replace"), Workspace("/no/such/profile"), "/no/such/folder")
    denied = bool(LISTS.judge(effects))
    with contextlib.suppress(Undecided):
        assert bool(LISTS.judge(logged.load(json.loads(json.dumps(logged.dump(effects)))))) == denied


if __name__ == "__main__":
    fuzz("bash", judge, (line.encode() for line in ORDINARY))
