"""The `hermes-eval` program. Its modules only parse and print, and each is imported when its command runs."""

import click

from hermes_tool_policy import __version__
from hermes_tool_policy.common.commands import Program

# The headings of --help, each with its commands and the modules that define them.
_SECTIONS = {
    "Every day": {
        "setup": "setup",
        "status": "status",
        "report": "report",
        "show": "runs",
        "mute": "notify",
    },
    "Look closer": {
        "jobs": "jobs",
        "runs": "runs",
        "transcript": "transcript",
        "failures": "failures",
        "cost": "cost",
        "panel": "panel",
    },
    "Alerts": {
        "check": "check",
        "notify": "notify",
        "unmute": "notify",
        "dismiss": "dismiss",
        "expect": "expect",
    },
    "Try a change": {
        "rehearse": "rehearse",
        "changes": "changes",
        "mark": "compare",
        "compare": "compare",
    },
    "Evals": {
        "run": "suites",
        "draft-task": "draft",
        "review": "suite_review",
    },
    "Data": {
        "collect": "collect",
        "grade": "grade",
        "rescore": "rescore",
        "export": "export",
    },
    "Installation": {
        "doctor": "doctor",
        "install": "service",
        "dashboard": "dashboard",
        "chat": "chat",
        "tick": "tick",
        "uninstall": "service",
    },
}


@click.group(cls=Program, package=__name__, sections=_SECTIONS)
@click.version_option(__version__, prog_name="hermes-eval")
def main() -> None:
    """How each Hermes Agent run went, and whether a change helped.

    \b
    Examples:
      hermes-eval setup              on the first day, and after an upgrade
      hermes-eval report --since 7d
    """
