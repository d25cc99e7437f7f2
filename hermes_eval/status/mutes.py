"""`mutes.json`: the jobs whose problems are not sent for a while. They stay problems."""

from dataclasses import asdict, dataclass
from typing import Any

import orjson

from hermes_tool_policy.common.commands import say
from hermes_tool_policy.common.files import locked, write_atomic
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from .problems import Subject

FILE = "mutes.json"


@dataclass(frozen=True)
class Mute:
    """A subject that is muted until a moment, in epoch seconds."""

    subject: Subject
    until: float

    def covers(self, other: Subject) -> bool:
        """Say whether the mute is for this subject, or for the agent type that it has."""
        own = self.subject
        if own.agent_type and not own.job_id and not own.card_id:
            return (own.profile, own.agent_type) == (other.profile, other.agent_type)
        return own.id == other.id


def muted_until(subject: Subject, mutes: list[Mute]) -> float | None:
    """Return when the subject's last mute ends, or None if it has none."""
    return max((mute.until for mute in mutes if mute.covers(subject)), default=None)


def read_mutes(home: Home, now: float) -> list[Mute]:
    """Read the mutes that have not ended. A damaged file mutes nothing."""
    path = home.eval_dir / FILE
    try:
        saved = orjson.loads(path.read_bytes())["mutes"]
        mutes = [Mute(_subject(mute["subject"]), float(mute["until"])) for mute in saved]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, LookupError, TypeError):
        say(f"{path} cannot be read, so nothing is muted")
        return []
    return [mute for mute in mutes if mute.until > now]


def _subject(saved: dict[str, Any]) -> Subject:
    """Read a subject, whose names an earlier release may have masked less well."""
    return Subject(**saved | {key: mask(saved[key]) for key in ("name", "agent_type") if saved[key]})


def set_mutes(home: Home, subjects: list[Subject], until: float, now: float) -> None:
    """Mute these subjects until a moment. If that is now, their mutes end."""
    ids = {subject.id for subject in subjects}
    with locked(home.eval_dir / f"{FILE}.lock"):
        mutes = [mute for mute in read_mutes(home, now) if mute.subject.id not in ids]
        if until > now:
            mutes += [Mute(subject, until) for subject in subjects]
        write_atomic(home.eval_dir / FILE, orjson.dumps({"schema": 1, "mutes": [asdict(mute) for mute in mutes]}))
