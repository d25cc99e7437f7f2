"""The `expect` command."""

import json
import time

import click

from hermes_tool_policy.common.commands import echo, echo_json, home_options, json_option
from hermes_tool_policy.common.homes import Home

from ..reports.expect import propose
from ..words import plural, when


@click.command()
@click.argument("job")
@json_option
@home_options
def expect(home: Home, job: str, as_json: bool) -> None:
    """Propose a job's definition of done from its good runs.

    JOB is a cron job's name or id, or the agent type of cards. It prints lines for <home>/eval/config.yaml, and as
    comments the past runs that they would have failed. It changes nothing.

    \b
    Example:
      hermes-eval expect daily-digest
    """
    home.profiles()  # an unknown one is an error
    proposal = propose(home, job, time.time())
    if as_json:
        echo_json(proposal)
        return
    good_runs = plural(proposal.good_runs, "good run")
    if not proposal.expect:
        echo(f"# No tool, file or word is usual in its {good_runs}. Write a `rubric` or a `check` by hand.")
        return
    echo(f"# From {good_runs}. Drop what the job need not do every time.")
    echo("agent_types:")
    echo(f"  {json.dumps(proposal.agent_type, ensure_ascii=False)}:")
    echo("    expect:")
    for key, value in proposal.expect.items():
        echo(f"      {key}: {json.dumps(value, ensure_ascii=False)}")
    echo(f"# It would have failed {len(proposal.would_fail)} of the last {plural(proposal.runs, 'run')}.")
    for run in proposal.would_fail:
        today = "counts as done today" if run.counts_as_done else "has failed already"
        echo(f"#   {run.run_id}  {when(run.started_at)}  {today}")
        for reason in run.why:
            echo(f"#     {reason}")
