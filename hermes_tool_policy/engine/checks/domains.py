"""`domains`: the hosts that a call's URLs may lead to, and those that they may not."""

from __future__ import annotations

from ..calls import Call, Undecided
from ..hosts import normal_host
from ..tools import FILE_TOOLS, RUN_CODE
from .base import Check, Decision

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from ...common.yamlfile import Node

Lists = dict[str, list[str]]  # under `allow` and `deny`

_MAX_PROPOSED = 20
_GIVE_PLAIN = "Do not retry it unchanged: give a plain URL such as https://example.org/page."


class Domains(Check):
    """Denies a call with a URL whose host fits `deny`, does not fit `allow`, or is not certain."""

    KEY = "domains"

    def __init__(self, value: Lists) -> None:
        self.lists = value

    @classmethod
    def parse(cls, node: Node) -> Domains | None:
        value = {}
        for name, patterns in node.fields(("allow", "deny")).items():
            if patterns.is_null and name == "allow":
                raise patterns.error("expected a list of hosts; `[]` allows none")
            if patterns.sequence() or name == "allow":
                value[name] = [_pattern(item) for item in patterns.sequence()]
        return cls(value) if value else None

    def dump(self) -> Lists:
        return self.lists

    def decide(self, call: Call) -> Decision | None:
        hosts = call.hosts()
        for host in hosts.names:
            if _fits(host, self.lists.get("deny", [])):
                return Decision("deny", "domains.deny", f"The host {host} is off limits")
        if "allow" in self.lists:
            allowed = ", ".join(self.lists["allow"][:10]) or "none"
            for host in hosts.names:
                if not _fits(host, self.lists["allow"]):
                    return Decision("deny", "domains.allow", f"The host {host} is not an allowed one ({allowed})")
            if hosts.hostless:
                return Decision("deny", "domains.allow", f"A URL leads to none of the allowed hosts ({allowed})")
        if hosts.uncertain:
            return Decision("deny", "domains", "The host of a URL cannot be told for certain", _GIVE_PLAIN)
        return None

    def explain(self) -> str:
        return "; ".join(f"{name} [{', '.join(patterns)}]" for name, patterns in self.lists.items())

    def warnings(self, tool: str) -> Iterator[tuple[str, str]]:
        if tool in RUN_CODE:
            yield "hollow", f"domains sees only URLs that are written out in full, not what {tool} then contacts"
        elif tool in FILE_TOOLS or tool in ("web_search", "x_search"):
            yield "hollow", f"domains does not limit what {tool} reaches, as it is not given a URL to fetch"

    @classmethod
    def combine(cls, checks: Sequence[Domains]) -> Lists:
        value = {}
        allows = [check.lists["allow"] for check in checks if "allow" in check.lists]
        if allows:
            patterns = dict.fromkeys(pattern for allow in allows for pattern in allow)
            value["allow"] = [pattern for pattern in patterns if all(_fits(pattern, allow) for allow in allows)]
        denied = [pattern for check in checks for pattern in check.lists.get("deny", [])]
        if denied:
            value["deny"] = denied
        return value

    @classmethod
    def observe(cls, call: Call) -> list[str]:
        if call.tool not in ("web_extract", "browser_navigate"):
            return []
        hosts = call.hosts()
        if hosts.uncertain or hosts.hostless:
            raise Undecided("a host was not certain")
        return hosts.names

    def unlisted(self, observed: Iterable[str]) -> list[str]:
        return [host for host in observed if not _fits(host, self.lists.get("allow", ["*"]))]

    @classmethod
    def propose(cls, observed: set[str], present: Lists | None) -> Lists | None:
        if not 0 < len(observed) <= _MAX_PROPOSED or (present and "allow" in present):
            return present
        return (present or {}) | {"allow": sorted(observed)}


def _fits(host: str, patterns: list[str]) -> bool:
    return any(host == pattern or (pattern[0] == "*" and host.endswith(pattern[1:])) for pattern in patterns)


def _pattern(node: Node) -> str:
    """One item under `allow` or `deny`, in normal form."""
    text = node.text().strip()
    if text == "*":
        return text
    name = text.removeprefix("*.")
    host = normal_host(name[:1000])
    if not host:
        raise node.error(
            f'{text[:60]!r} is not a host; write example.org or "*.example.org", without a scheme, port or path'
        )
    return text.removesuffix(name) + host
