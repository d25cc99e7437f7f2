"""A profile's credentials: where they are kept, and which no trial may be given."""

import io
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.hermes_config import parse_hermes_config
from hermes_tool_policy.common.masking import secrets_in
from hermes_tool_policy.common.text import to_text

from .trace import Json

_MESSAGING_NAME = re.compile(
    r"""(?: (?<![A-Z]) (?:TELEGRAM|DISCORD|SLACK|WHATSAPP|MATTERMOST|TWILIO|FEISHU|DINGTALK|WECOM|WEIXIN)
          | \b (?:SIGNAL|MATRIX|EMAIL|SMS|TEAMS|QQ|QQBOT|LINE|IRC|NTFY|BLUEBUBBLES|SIMPLEX|PHOTON|GOOGLE_CHAT|WEBHOOK
                 |API_SERVER|GATEWAY)
        ) _\w*(?:TOKEN|SECRET|KEY|PASSWORD|SID|WEBHOOK|WEBHOOK_URL)\b""",
    re.VERBOSE,
)
# Each starts with fixed text, which makes it quick to search a hundred skills for.
_MESSAGING_SHAPES = (
    re.compile(r":(?<=\d{6}:)AA[\w-]{33}"),  # a Telegram bot's token, after its id
    re.compile(r"xox[bp]-\d+-[\w-]{20,}"),
    re.compile(r"hooks\.slack\.com/services/\w+/\w+/\w{20,}"),
    re.compile(r"/api/webhooks/\d+/[\w-]{50,}"),  # Discord's
)
_REMOVED = "[redacted]"  # not the masker's <secret>, which a copied script would read as a redirection
_SHORTEST = 8  # a shorter value is a placeholder


def read_dotenv(path: Path) -> dict[str, str]:
    """Read a .env file as Hermes does: `${VAR}` is expanded, and an API key keeps only its ASCII characters."""
    if not path.is_file():
        return {}
    with path.open("rb") as file:
        text = to_text(file.read())
    logging.getLogger("dotenv").setLevel(logging.ERROR)  # --standalone is silent, also about a line that is skipped
    variables = {}
    for name, value in dotenv_values(stream=io.StringIO(text.replace("\0", ""))).items():
        if value is not None:
            is_key = name.endswith(("_KEY", "_TOKEN", "_SECRET"))
            variables[name] = value.encode("ascii", "ignore").decode() if is_key else value
    return variables


def read_config(folder: Path) -> Json:
    """Read the config.yaml of a profile. A profile without one has no settings."""
    path = folder / "config.yaml"
    if not path.exists():
        return {}
    return parse_hermes_config(yamlfile.read(path), str(path))


class MessagingCredentials:
    """What would let a trial speak as the profile's bots, under whichever name it is kept."""

    def __init__(self, variables: Mapping[str, str], config: Json) -> None:
        values = [value for name, value in variables.items() if _MESSAGING_NAME.search(name)]
        for name, section in config.items():
            if name == "platforms" or _MESSAGING_NAME.search(f"{name}_TOKEN".upper()):
                values += secrets_in(section)
        self._values = sorted({value for value in values if len(value) >= _SHORTEST}, key=len, reverse=True)
        self._other_names = {name for name, value in variables.items() if self.remove_from(value) != value}

    def used_by(self, setting: object) -> bool:
        """Tell whether a setting, a command or a variable's name holds or refers to a messaging credential."""
        text = json.dumps(setting, ensure_ascii=False)
        if _MESSAGING_NAME.search(text) or self._other_names.intersection(re.findall(r"\w+", text)):
            return True
        return self.remove_from(text) != text

    def remove_from(self, text: str) -> str:
        """Mask each messaging credential in a text."""
        for value in self._values:
            text = text.replace(value, _REMOVED)
        for shape in _MESSAGING_SHAPES:
            text = shape.sub(_REMOVED, text)
        return text
