"""Say whether an alert can end with /why and /mute."""

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.wiring.profile import setting

CHAT_PLUGIN = "hermes-eval-chat"


def has_chat_commands(home: Home, profile: str) -> bool:
    """Say whether the plugin with /jobs, /why and /mute is in a profile, and enabled there."""
    folder = home.profile_dir(profile)
    if not (folder / "plugins" / CHAT_PLUGIN / "__init__.py").is_file():
        return False
    enabled, disabled = setting(folder, "plugins", "enabled"), setting(folder, "plugins", "disabled")
    if isinstance(disabled, list) and CHAT_PLUGIN in disabled:
        return False
    return isinstance(enabled, list) and CHAT_PLUGIN in enabled
