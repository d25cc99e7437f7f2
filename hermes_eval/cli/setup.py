"""The `setup` command."""

import sys
from dataclasses import replace

import click

from hermes_tool_policy.common.commands import SectionedCommand, echo, home_options, say
from hermes_tool_policy.common.errors import Error, ProblemFound
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home

from ..config import load_config
from ..notify.channel import with_profile
from ..notify.platforms import HomeChannel, find_home_channels
from ..notify.settings import NotifySettings, read_settings, split_command
from ..outbound.http import checked_url
from ..setup.alerts import alert_settings
from ..setup.judge import WHAT_IS_SENT, judge_destination
from ..setup.plan import Choices, Plan
from .collect import tz_option, zone_of
from .service import dry_run_option, scheduler_option
from .status import status

_HELP_SECTIONS = {
    "Alerts": "--to --via --command --no-alerts --hermes",
    "The judge": "--judge-profile --judge-url --judge-model",
    "In Hermes": "--policy --no-tab --no-chat",
}


@click.command(cls=SectionedCommand, sections=_HELP_SECTIONS)
@click.option("--to", metavar="TARGET", help="A target of `hermes send`.  [default: Hermes' home channel]")
@click.option("--via", metavar="NAME", help="The profile whose channel --to names.  [default: one that has it]")
@click.option("--command", type=split_command, metavar="CMD", help="Or a command, which gets the text on stdin.")
@click.option("--no-alerts", is_flag=True, help="Do not look for a channel, or test one.")
@click.option("--hermes", metavar="PATH", help="The Hermes that sends.  [default: hermes on PATH]")
@click.option("--judge-profile", metavar="NAME", help="Have this profile's model judge whether jobs got done.")
@click.option("--judge-url", metavar="URL", help="Or a model at this OpenAI-compatible endpoint.")
@click.option("--judge-model", metavar="NAME", help="The model at --judge-url.")
@click.option(
    "--policy",
    type=click.Choice(["describe", "observe", "none"]),
    default="describe",
    help="For profiles without one. describe logs each call; observe also logs what read-only rules would deny.",
)
@click.option("--no-tab", is_flag=True, help="Leave out the dashboard tab.")
@click.option("--no-chat", is_flag=True, help="Leave out the chat commands and the skill.")
@scheduler_option
@tz_option
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, as in a script.")
@dry_run_option
@home_options
def setup(
    home: Home, to: str | None, via: str | None, command: list[str] | None, no_alerts: bool, hermes: str | None,
    judge_profile: str | None, judge_url: str | None, judge_model: str | None,
    policy: str, no_tab: bool, no_chat: bool, kind: str | None, tz: str | None, yes: bool, dry_run: bool,
) -> None:  # fmt: skip
    """Set up the timers, alerts, policy, tab and chat commands.

    It replaces no setting and no manifest, so it is safe to run again. Do that after an upgrade, or a new profile.
    Exit 1 if a step failed, or alerts have nowhere to go.

    \b
    Examples:
      hermes-eval setup
      hermes-eval setup --to telegram --yes
    """
    Home(home.root, home.profile, via, judge_profile).profiles()
    has_judge = load_config(home).judge is not None
    zone_of(tz)
    if [to is not None, command is not None, no_alerts].count(True) > 1:
        raise click.UsageError("give only one of --to, --command and --no-alerts")
    judge = _judge_of_flags(judge_profile, judge_url, judge_model)
    may_ask = sys.stdin.isatty() and not (yes or dry_run)

    alerts, no_channel = NotifySettings(), None
    if not no_alerts:
        alerts = _alerts_of_flags(home, to, command, via)
    if not no_alerts and not alerts.has_destination:
        channels = [channel for channel in find_home_channels(home) if via in (None, channel.profile)]
        channel = _choose_channel(channels, may_ask)
        if channel:
            alerts = replace(alerts, to=channel.platform, via=channel.profile)
        else:
            no_channel = _channel_advice(channels)
    offered = {"profile": home.profile or DEFAULT_PROFILE}
    if may_ask and not (judge or has_judge) and click.confirm(f"{_judge_offer(home, offered)}\nTurn it on?"):
        judge = offered
    if has_judge and judge:
        say("config.yaml has a judge already, which is not replaced.")
        judge = {}

    plan = Plan(home, Choices(alerts, judge, hermes, kind, tz, policy, not no_tab, not no_chat))
    if no_channel:
        plan.left_to_do.insert(0, no_channel)
    if dry_run:
        for step in plan.steps:
            echo(f"would  {step.description}")
        echo("Nothing was changed.")
        worked = True
    else:
        worked = _run_steps(plan) and not no_channel
        _print_status(home)
    if not (may_ask or judge or has_judge):
        echo()
        echo(f"{_judge_offer(home, offered)} To turn it on: hermes-eval setup --judge-profile {offered['profile']}")
    if plan.left_to_do:
        echo()
        echo("Left for you:")
        for line in plan.left_to_do:
            echo(f"- {line}")
    if not worked:
        sys.exit(ProblemFound.exit_code)


def _alerts_of_flags(home: Home, to: str | None, command: list[str] | None, via: str | None) -> NotifySettings:
    """Return the destination that the flags name, else the saved or tested one. Raises Error if the two differ."""
    all_profiles = Home(home.root)
    if to is None and command is None:
        known = alert_settings(all_profiles)
        to, command, via = known.to, known.command, via or known.via
    saved = read_settings(all_profiles)
    wanted = replace(saved, to=to, command=command, via=via or saved.via)
    if saved.has_destination and with_profile(wanted, home) != with_profile(saved, home):
        path = home.eval_dir / "config.yaml"
        raise Error(f"alerts already go elsewhere, and setup replaces no setting; edit `notify:` in {path}")
    return wanted


def _choose_channel(channels: list[HomeChannel], may_ask: bool) -> HomeChannel | None:
    """Ask which channel gets the alerts. Without asking, take the only one, or the default profile's only one."""
    if not channels:
        return None
    if not may_ask:
        likely = [channel for channel in channels if channel.profile == DEFAULT_PROFILE] or channels
        if len(likely) == 1:
            return likely[0]
        return None
    for number, channel in enumerate(channels, 1):
        echo(f"{number}  {channel.platform}, the home channel of profile {channel.profile}")
    number = click.prompt("Where should alerts go? (0 for nowhere)", default=1, type=click.IntRange(0, len(channels)))
    if number == 0:
        return None
    return channels[int(number) - 1]


def _channel_advice(channels: list[HomeChannel]) -> str:
    if not channels:
        return (
            "Alerts have nowhere to go, as no profile has a home channel. Type /sethome in a chat with Hermes and run "
            "setup again, or pass --to PLATFORM:CHAT or --command CMD."
        )
    flags = ", or ".join(f"--to {channel.platform} --via {channel.profile}" for channel in channels)
    return f"Alerts have nowhere to go yet. Run setup again with {flags}."


def _judge_of_flags(profile: str | None, url: str | None, model: str | None) -> dict[str, str]:
    if profile and not (url or model):
        return {"profile": profile}
    if url and model and not profile:
        return {"url": checked_url(url, "--judge-url"), "model": model}
    if profile or url or model:
        raise click.UsageError("give either --judge-profile, or --judge-url with --judge-model")
    return {}


def _judge_offer(home: Home, judge: dict[str, str]) -> str:
    what = "A judge can catch answers that look fine and did not do the job."
    return f"{what} It sends {WHAT_IS_SENT}, to {judge_destination(home, judge)}, at that model's price."


def _run_steps(plan: Plan) -> bool:
    """Run every step and print how it went. Returns whether all worked."""
    worked = True
    for step in plan.steps:
        try:
            step.action()
        except (Error, OSError) as error:
            worked = False
            echo(f"FAILED {step.description}")
            for line in str(error).split("\n"):
                echo(f"       {line}")
        else:
            echo(f"done   {step.description}")
    return worked


def _print_status(home: Home) -> None:
    """Print what `hermes-eval status` prints. A job's problem is no failure of `setup`, so its exit code is dropped."""
    echo()
    status.main(["--home", str(home.root)], standalone_mode=False)
