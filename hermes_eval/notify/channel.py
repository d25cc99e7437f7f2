"""Deliver a text through `hermes send` or the user's command. The text goes on stdin, and no shell is involved."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from dataclasses import dataclass, replace

from hermes_tool_policy.common.errors import Error, ProblemFound
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..config import load_config
from .message import trial_text
from .platforms import profile_for
from .settings import NotifySettings, write_tested

WORD_JOINER = "\u2060"  # invisible; after the first part of a directive or of markup, it leaves plain text

_DIRECTIVES = re.compile(r"media(?=:)|\[(?=\[)", re.IGNORECASE)  # MEDIA:PATH attaches a file; [[as_document]]
_MARKUP = re.compile(r"<(?=\S)|\](?=\()|@(?=\w)")  # tags, links and mentions
_PLAIN_PLATFORMS = ("ntfy", "email", "sms")
_OUTPUT_BYTES = 4096


class NotDelivered(ProblemFound):
    """The sender failed, or did not end in time."""


@dataclass(frozen=True)
class Channel:
    """A program that delivers what it reads."""

    name: str  # for people; without the arguments, which may hold a key
    command: list[str]
    env: dict[str, str]
    timeout_s: float
    has_markup: bool = False
    chat_profile: str | None = None  # the profile that would get a reply; None for a user's command

    def send(self, text: str) -> None:
        """Deliver a text. Raises NotDelivered unless the program ends with status 0."""
        text = as_plain_text(text, self.has_markup)  # also for a user's command, which may call Hermes
        # Pipes and no temporary files, so that an alert about a full disk still goes out.
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=self.env, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise NotDelivered(f"{self.name} cannot be started: {error}") from None
        # A child that the program leaves behind keeps the pipe open, so we wait for the program and not for the pipe.
        output = bytearray()
        talker = threading.Thread(target=_talk, args=(process, text.encode(), output), daemon=True)
        talker.start()
        status = self._wait(process)
        if status != 0:
            talker.join(timeout=1)
            last_line = output.decode(errors="replace").strip().rpartition("\n")[2]
            cause = mask(last_line)[:300] or "it printed nothing"
            raise NotDelivered(f"{self.name} ended with status {status}: {cause}")

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        """Return the sender's exit status. If it hangs or we are interrupted, its whole process group is killed."""
        try:
            return process.wait(self.timeout_s)
        except subprocess.TimeoutExpired:
            raise NotDelivered(f"{self.name} did not end within {self.timeout_s:g} s, and was killed") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _talk(process: subprocess.Popen[bytes], text: bytes, output: bytearray) -> None:
    """Give a sender its text, and keep the end of what it prints in `output`."""
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(text)
    with process.stdout:
        while chunk := os.read(process.stdout.fileno(), _OUTPUT_BYTES):
            output += chunk
            del output[:-_OUTPUT_BYTES]


def as_plain_text(text: str, has_markup: bool) -> str:
    """Break whatever Hermes would read as a directive and, where a platform has markup, tags, links and mentions."""
    text = _DIRECTIVES.sub(rf"\g<0>{WORD_JOINER}", text)
    if has_markup:
        text = _MARKUP.sub(rf"\g<0>{WORD_JOINER}", text)
    return text


def with_profile(settings: NotifySettings, home: Home) -> NotifySettings:
    """Fill in `via`, where the settings leave it open, with the profile that has the channel."""
    if settings.to and not settings.via:
        return replace(settings, via=profile_for(home, settings.to))
    return settings


def send_test(home: Home, settings: NotifySettings, hermes: str) -> None:
    """Send a test message, and note where it arrived for `setup` and `install --notify`. Raises NotDelivered."""
    settings = with_profile(settings, home)
    channel_of(settings, home, hermes).send(trial_text())
    with contextlib.suppress(OSError):  # the test has passed all the same
        write_tested(home, settings)


def channel_of(settings: NotifySettings, home: Home, hermes: str) -> Channel:
    """Return the channel that the settings name, or raise Error. `hermes` is the program that sends to a `to`."""
    if settings.command:
        program, *arguments = settings.command
        return Channel(program, [os.path.expanduser(program), *arguments], dict(os.environ), settings.timeout)
    if not settings.to:
        load_config(home)  # which names a misspelt `notify:`
        config = home.eval_dir / "config.yaml"
        raise Error(f"alerts have nowhere to go: run `hermes-eval setup`, or put `notify: {{to: TARGET}}` in {config}")
    via = settings.via or profile_for(home, settings.to)
    # Inside a cron job, Hermes skips a send to that job's own target and still exits 0.
    env = {name: value for name, value in os.environ.items() if not name.startswith("HERMES_CRON_AUTO_DELIVER_")}
    env["HERMES_HOME"] = str(home.root)
    # Without -p, Hermes takes whichever profile `hermes profile use` chose last.
    command = [hermes, "-p", via, "send", "--to", settings.to]
    platform = settings.to.partition(":")[0].lower()
    name = f"hermes send ({platform}, profile {via})"
    return Channel(name, command, env, settings.timeout, platform not in _PLAIN_PLATFORMS, chat_profile=via)
