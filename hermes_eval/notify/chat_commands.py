"""Say whether an alert can end with /why and /mute, and which name follows them."""

import re

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.wiring.profile import setting

from ..status.problems import Subject
from ..words import job_name

CHAT_PLUGIN = "hermes-eval-chat"

_EASY_TO_TYPE = re.compile(r"\w[\w .()-]{0,39}")


def has_chat_commands(home: Home, profile: str) -> bool:
    """Say whether the plugin with /jobs, /why and /mute is in a profile, and enabled there."""
    folder = home.profile_dir(profile)
    if not (folder / "plugins" / CHAT_PLUGIN / "__init__.py").is_file():
        return False
    enabled, disabled = setting(folder, "plugins", "enabled"), setting(folder, "plugins", "disabled")
    if isinstance(disabled, list) and CHAT_PLUGIN in disabled:
        return False
    return isinstance(enabled, list) and CHAT_PLUGIN in enabled


def chat_name(subject: Subject) -> str:
    """Return the name that a chat shows: the job's own, with its profile unless that is the default one."""
    return job_name(subject.profile or "default", subject.label)


def name_to_type(subject: Subject) -> str:
    """Return what means this subject after /why: a short and plain name, or else its id."""
    name = chat_name(subject)
    if subject.card_id:
        return subject.card_id
    if subject.job_id and not _EASY_TO_TYPE.fullmatch(name):
        return subject.job_id
    return name
