"""Read back what `install --gate` has set up."""

import shlex
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from .systemd import Manager
from .units import GATE, serves


class DailyGate(NamedTuple):
    """A suite that a timer is meant to run every day."""

    name: str  # as its runs are recorded
    profile: str | None
    installed_at: float
    journal: str  # the command that shows its messages


def daily_gates(home: Home) -> list[DailyGate]:
    """The gates of this home among the user's units and the system's. One that cannot be read is left out."""
    gates = []
    for manager in (Manager(system=False), Manager(system=True)):
        try:
            service = (manager.folder / f"{GATE}.service").read_text(errors="replace")
            installed_at = (manager.folder / f"{GATE}.timer").stat().st_mtime
            options = _options(service)
            if serves(service, home):
                name = _recorded_name(Path(options.get("--evals-dir", home.root / "evals")), options["--suite"])
                gates.append(DailyGate(name, options.get("-p"), installed_at, manager.journal(GATE)))
        except (OSError, ValueError, KeyError, Error):
            continue
    return gates


def _options(service: str) -> dict[str, str]:
    """Each word of the service's command, with the word that follows it."""
    command = service.partition("\nExecStart=")[2].partition("\n")[0]
    command = command.replace("%%", "%").replace("$$", "$")
    words = []
    for word in shlex.split(command):
        words += word.split("=", 1) if word.startswith("--") else [word]
    return dict(pairwise(words))


def _recorded_name(evals_dir: Path, suite: str) -> str:
    """The `name` in a suite's file, or else the name of that file."""
    from hermes_tool_policy.common import yamlfile  # not needed without a gate

    for path in sorted((evals_dir / "suites").glob("*")):
        if path.stem == suite and path.suffix.lower() in (".yaml", ".yml", ".json"):
            try:
                fields = {key.strip().lower(): node for key, node in yamlfile.load(path).mapping().items()}
                return fields["name"].text().strip() or suite
            except (OSError, KeyError, Error):
                break
    return suite
