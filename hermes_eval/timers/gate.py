"""Read back what `install --gate` has set up."""

from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from .schedulers import schedulers_in_use
from .tasks import GATE, option_value


class DailyGate(NamedTuple):
    """A suite that a timer is meant to run every day."""

    name: str  # as its runs are recorded
    profile: str | None
    installed_at: float
    journal: str  # the command that shows its messages


def daily_gates(home: Home) -> list[DailyGate]:
    """Return the gates that a scheduler is set to run for this home."""
    gates = []
    for scheduler in schedulers_in_use(home):
        arguments = scheduler.tasks().get(GATE, [])
        suite = option_value(arguments, "--suite")
        if suite:
            evals_dir = Path(option_value(arguments, "--evals-dir") or home.root / "evals")
            name, profile = _recorded_name(evals_dir, suite), option_value(arguments, "-p")
            gates.append(DailyGate(name, profile, scheduler.installed_at(GATE), scheduler.log_command(GATE)))
    return gates


def _recorded_name(evals_dir: Path, suite: str) -> str:
    """Return the `name` in a suite's file, or else the name of that file."""
    from hermes_tool_policy.common import yamlfile  # not needed without a gate

    for path in sorted((evals_dir / "suites").glob("*")):
        if path.stem == suite and path.suffix.lower() in (".yaml", ".yml", ".json"):
            try:
                fields = {key.strip().lower(): node for key, node in yamlfile.load(path).mapping().items()}
                return fields["name"].text().strip() or suite
            except (OSError, KeyError, Error):
                break
    return suite
