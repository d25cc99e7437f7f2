"""Put the chat commands and the agent's skill into a profile, and take them out again."""

import contextlib
import shlex
import string
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.wiring.profile import read_optional

from ..timers.tasks import program
from .plugins import CHAT, write_if_changed

_MARK = b"<!-- `hermes-eval setup` replaces this file. To keep an edit, delete this line. -->\n"


def install_chat(home: Home, profile: str) -> bool:
    """Install the plugin and the skill. Returns whether the plugin changed, which a running gateway does not notice.

    The skill goes under `skills/`, because Hermes does not list a plugin's own skills in the agent's prompt.
    """
    profile_dir = home.profile_dir(profile)
    changed = CHAT.install(profile_dir)
    if _has_our_skill(profile_dir) or not _skill_path(profile_dir).exists():
        template = string.Template(Path(__file__).with_name("SKILL.md").read_text())
        text = template.substitute(program=shlex.quote(str(program())), home=f"--home {shlex.quote(str(profile_dir))}")
        write_if_changed(_skill_path(profile_dir), text.encode() + b"\n" + _MARK)
    return changed


def has_chat(profile_dir: Path) -> bool:
    """Say whether a profile has the plugin or the skill."""
    return CHAT.is_installed(profile_dir) or _has_our_skill(profile_dir)


def uninstall_chat(profile_dir: Path) -> bool:
    """Undo `install_chat`. Returns whether there was anything to undo."""
    was_there = has_chat(profile_dir)
    CHAT.uninstall(profile_dir)
    if _has_our_skill(profile_dir):
        _skill_path(profile_dir).unlink()
        with contextlib.suppress(OSError):
            _skill_path(profile_dir).parent.rmdir()
    return was_there


def _skill_path(profile_dir: Path) -> Path:
    return profile_dir / "skills" / "hermes-eval" / "SKILL.md"


def _has_our_skill(profile_dir: Path) -> bool:
    return _MARK.strip() in (read_optional(_skill_path(profile_dir)) or b"")
