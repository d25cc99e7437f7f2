"""Say what a judge is sent, and where, before the user agrees to one."""

from urllib.parse import urlsplit

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.wiring.profile import setting

WHAT_IS_SENT = "each job's prompt, tool calls, their results and its answer, with secrets masked"


def judge_destination(home: Home, judge: dict[str, str]) -> str:
    """Name the model and the host of a `judge:` section, without any key that its address holds."""
    if "profile" not in judge:
        return f"{judge['model']} at {urlsplit(judge['url']).hostname}"
    folder = home.profile_dir(judge["profile"])
    model, address = setting(folder, "model", "default"), setting(folder, "model", "base_url")
    host = urlsplit(str(address or "")).hostname or setting(folder, "model", "provider")
    if model and host:
        return f"{model} at {host}, the model of profile {judge['profile']}"
    return f"the provider of the model of profile {judge['profile']}"
