"""The `hermes-eval` program. Its modules only parse and print, and each is imported when its command runs."""

import click

from hermes_tool_policy import __version__
from hermes_tool_policy.common.commands import Program

_MODULES = {
    "collect": "collect",
    "rescore": "rescore",
    "install": "service",
    "uninstall": "service",
    "doctor": "doctor",
    "runs": "runs",
    "show": "runs",
    "report": "report",
    "failures": "failures",
    "changes": "changes",
    "mark": "compare",
    "compare": "compare",
    "jobs": "jobs",
    "check": "check",
    "notify": "notify",
    "mute": "notify",
    "unmute": "notify",
    "panel": "panel",
    "dashboard": "dashboard",
    "run": "suites",
    "review": "suite_review",
    "transcript": "transcript",
    "draft-task": "draft",
    "export": "export",
}


@click.group(
    cls=Program, lazy={name: f"{__name__}.{module}:{name.replace('-', '_')}" for name, module in _MODULES.items()}
)
@click.version_option(__version__, prog_name="hermes-eval")
def main() -> None:
    """How each Hermes Agent run went, and whether a change helped.

    \b
    Examples:
      hermes-eval install            collect every 15 minutes from now on
      hermes-eval report --since 7d
    """
