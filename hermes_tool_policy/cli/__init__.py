"""The `hermes-tool-policy` program. Its modules only parse and print, and each is imported when its command runs."""

import click

from .. import __version__
from ..common.commands import Program

# The headings of --help, each with its commands and the modules that define them.
_SECTIONS = {
    "Every day": {
        "status": "inspection",
        "explain": "explain",
        "coverage": "evidence",
        "check": "inspection",
        "replay": "evidence",
    },
    "Write a manifest": {
        "init": "setup",
        "test": "inspection",
    },
    "Installation": {
        "install": "setup",
        "uninstall": "setup",
    },
}


@click.group(cls=Program, package=__name__, sections=_SECTIONS)
@click.version_option(__version__, prog_name="hermes-tool-policy")
def main() -> None:
    """Limit which tools a Hermes profile may use, in stages and on evidence.

    \b
    Examples:
      hermes-tool-policy init -p docs
      hermes-tool-policy install -p docs
      hermes-tool-policy coverage -p docs     after some runs
    """
