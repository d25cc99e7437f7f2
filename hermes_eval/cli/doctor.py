"""The `doctor` command."""

import sys

import click

from hermes_tool_policy.common.commands import echo, echo_json, home_options, json_option
from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.homes import Home

from ..doctor import alerts, collection, hook, timers


@click.command()
@click.option("--no-timer", is_flag=True, help="Do not check the timers: the collector runs some other way.")
@json_option
@home_options
def doctor(home: Home, no_timer: bool, as_json: bool) -> None:
    """Check the timers, the logs, the alerts and the policy.

    Exit 1 if one of them does not work.

    \b
    Example:
      hermes-eval doctor -p docs
    """
    findings = [] if no_timer else list(timers.check(home))
    findings += collection.check(home)
    findings += alerts.check(home)
    findings += hook.check(home)
    findings = list(dict.fromkeys(findings))  # each check that reads config.yaml finds the same mistake
    well = all(finding.level != "problem" for finding in findings)
    if as_json:
        echo_json({"ok": well, "findings": findings})
    else:
        for level, topic, text in findings:
            label = "PROBLEM" if level == "problem" else level
            echo(f"{label:8} {topic:10} {text}")
    if not well:
        sys.exit(ProblemFound.exit_code)
