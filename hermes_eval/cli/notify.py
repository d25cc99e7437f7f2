"""The `notify`, `mute` and `unmute` commands."""

import signal
import time

import click

from hermes_tool_policy.common.commands import echo, home_options, say
from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.homes import Home

from ..notify.alerts import notify_once
from ..notify.channel import channel_of, send_test
from ..notify.platforms import profile_for
from ..notify.settings import parse_duration, read_settings_or_last_good, remember_settings, split_command
from ..outbound.http import ping
from ..status.mutes import read_mutes, set_mutes
from ..status.naming import known_subjects, subjects_named
from ..words import plural, when


@click.command()
@click.option("--to", metavar="TARGET", help="A target of `hermes send`, such as telegram or ntfy:alerts.")
@click.option("--command", type=split_command, metavar="CMD", help="Or a command, which gets the text on stdin.")
@click.option("--via", metavar="NAME", help="The profile whose channel --to names.  [default: -p, else any]")
@click.option("--hermes", default="hermes", metavar="PATH", help="The Hermes that sends.  [default: hermes on PATH]")
@click.option("--timeout", type=parse_duration, metavar="TIME", help="When a send is given up.  [default: 45s]")
@click.option("--test", is_flag=True, help="Only send a test message, and try the heartbeat.")
@home_options
def notify(
    home: Home, to: str | None, command: list[str] | None, via: str | None, hermes: str, timeout: float | None,
    test: bool,
) -> None:  # fmt: skip
    """Send new problems, reminders and recoveries as one message. Exit 1 if it was not delivered.

    The options replace those under `notify:` in config.yaml.

    \b
    Examples:
      hermes-eval notify --to telegram --test
      hermes-eval notify --command 'mail -s Hermes root'
    """
    if to is not None and command:
        raise click.UsageError("give either --to or --command, not both")
    Home(home.root, home.profile, via).profiles()
    remember_settings(home)
    settings, mistake = read_settings_or_last_good(home)
    if mistake and (test or not (settings.has_destination or to or command)):
        raise mistake
    if to and to != settings.to and settings.via and not home.profile:
        settings.via = profile_for(home, to, usual=settings.via)
    if to is not None or command:
        settings.to, settings.command = to, command
    settings.via = via or settings.via
    settings.timeout = timeout or settings.timeout
    channel = channel_of(settings, home, hermes)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sender is killed with us
    if test:
        send_test(home, settings, hermes)
        echo(f"sent a test message through {channel.name}")
        if settings.heartbeat_url:
            failure = ping(settings.heartbeat_url)
            if failure:
                raise ProblemFound(f"the heartbeat failed: {failure}")
            echo("called heartbeat_url")
        return
    message = notify_once(home, channel, settings.remind_after)
    if message:
        echo(f"sent {plural(len(message.alerts), 'alert')} through {channel.name}")
        if message.left_over:
            say(f"{message.left_over} more did not fit, and are still due")
    if mistake:
        raise mistake
    if settings.heartbeat_url:
        failure = ping(settings.heartbeat_url)
        if failure:
            say(f"hermes-eval: the heartbeat failed: {failure}")


@click.command()
@click.argument("job", required=False)
@click.option("--for", "seconds", type=parse_duration, default="1d", metavar="TIME", help="How long.  [default: 1d]")
@home_options
def mute(home: Home, job: str | None, seconds: float) -> None:
    """Send no alerts about JOB for a while. Without JOB, list what is muted.

    JOB is a cron job's name or id, a card's id, or an agent type. Its problems stay in `check` and on the panel.

    \b
    Example:
      hermes-eval mute daily-digest --for 3d
    """
    home.profiles()
    now = time.time()
    if job is not None:
        subjects = subjects_named(job, known_subjects(home, now), "job, card or agent type")
        set_mutes(home, subjects, now + seconds, now)
    mutes = read_mutes(home, now)
    for muted in mutes:
        echo(f"{muted.subject.title} is muted until {when(muted.until)}")
    if not mutes:
        echo("nothing is muted")


@click.command()
@click.argument("job", required=False)
@home_options
def unmute(home: Home, job: str | None) -> None:
    """End the mute of JOB, or every mute.

    \b
    Example:
      hermes-eval unmute daily-digest
    """
    home.profiles()
    now = time.time()
    subjects = [muted.subject for muted in read_mutes(home, now)]
    if home.profile:
        subjects = [subject for subject in subjects if subject.profile in (home.profile, None)]
    if job is not None:
        meant = subjects_named(job, subjects + known_subjects(home, now), "job, card or agent type")
        ids = {subject.id for subject in meant}
        subjects = [subject for subject in subjects if subject.id in ids]
    set_mutes(home, subjects, now, now)
    for subject in subjects:
        echo(f"{subject.title} is not muted any more")
    if not subjects:
        echo("there was no such mute")
