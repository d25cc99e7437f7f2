"""The `hermes-tool-policy` program. Its modules only parse and print, and each is imported when its command runs."""

import click

from .. import __version__
from ..common.commands import Program

_MODULES = {
    "init": "setup",
    "install": "setup",
    "uninstall": "setup",
    "check": "inspection",
    "test": "inspection",
    "explain": "explain",
    "status": "inspection",
    "coverage": "evidence",
    "replay": "evidence",
}


@click.group(cls=Program, lazy={name: f"{__name__}.{module}:{name}" for name, module in _MODULES.items()})
@click.version_option(__version__, prog_name="hermes-tool-policy")
def main() -> None:
    """Limit which tools a Hermes profile may use, in stages and on evidence.

    \b
    Examples:
      hermes-tool-policy init -p docs
      hermes-tool-policy install -p docs
      hermes-tool-policy coverage -p docs     after some runs
    """
