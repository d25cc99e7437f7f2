"""Check `domains`: the hosts that a call's URLs may lead to, and the ones that they may not."""

from __future__ import annotations

from ..calls import Call, Undecided
from ..hosts import normal_host
from ..tools import FILE_TOOLS, RUN_CODE
from .base import Check, Decision
from .lists import AllowDeny, combine_lists, parse_lists

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from ...common.yamlfile import Node

_MAX_PROPOSED = 20
_GIVE_PLAIN = "Do not retry it unchanged: give a plain URL such as https://example.org/page."


class Domains(Check):
    """Denies a call with a URL whose host fits `deny`, does not fit `allow`, or is not certain."""

    KEY = "domains"

    def __init__(self, value: AllowDeny) -> None:
        self.lists = value

    @classmethod
    def parse(cls, node: Node) -> Domains | None:
        value = parse_lists(node, "hosts", _pattern)
        return cls(value) if value else None

    def dump(self) -> AllowDeny:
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
    def combine(cls, checks: Sequence[Domains]) -> AllowDeny:
        return combine_lists([check.lists for check in checks], _fits)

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
    def propose(cls, observed: set[str], present: AllowDeny | None) -> AllowDeny | None:
        if not 0 < len(observed) <= _MAX_PROPOSED or (present and "allow" in present):
            return present
        return (present or {}) | {"allow": sorted(observed)}


def _fits(host: str, patterns: list[str]) -> bool:
    return any(host == pattern or (pattern[0] == "*" and host.endswith(pattern[1:])) for pattern in patterns)


def _pattern(node: Node) -> str:
    """Read one host under `allow` or `deny`, and return it in normal form."""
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
