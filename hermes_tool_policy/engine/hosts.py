"""Find the hosts that a call's URLs really lead to."""

from __future__ import annotations

import re

from .targets import PATH_OR_URL

MAX_VALUES = 100_000  # in the arguments of one call
MAX_HOSTS = 1000
MAX_URL_HEAD = 2000  # characters up to the end of the host

_URL_ARGUMENT = r"(?:^|[_-])(?:urls?|uris?|href|links?|endpoint)$|[a-z](?:Url|URL|Uri)s?$"
_WEB_SCHEME = r"(?i)(?:https?|wss?|ftp):[/\\]*|[a-z][a-z0-9+.-]{0,30}://|//"  # browsers take any number of slashes
_OTHER_SCHEME = r"(?i)[a-z][a-z0-9+-]*:(?![0-9]+(?:[/?#]|$)|[^/?#]*@)"  # about:blank; not host:80 or me:pw@host
_NEVER_A_USER = r"(?i)(?:file|javascript|vbscript|data|mailto|about|blob|view-source):"  # schemes, even before an @
_IN_TEXT = r"(?<=[A-Za-z0-9])://(?=([^\s/?#<>|]*))"


class Hosts:
    """The hosts that one tool call names, each in the spelling of `normal_host`."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.uncertain = False  # a URL's host cannot be told, or programs would disagree on it
        self.hostless = False  # a URL such as file:///etc/passwd or javascript:…

    def add_url(self, url: str) -> None:
        """Add an argument that is one URL. Without a scheme it is read as a browser's address bar would."""
        self.add_text("".join(re.split(r"\s", url.strip(), maxsplit=1)[1:]))  # a tool may take it for a list
        url = re.sub(r"[\t\r\n]", "", url).strip().lstrip("".join(map(chr, range(33))))
        scheme = re.match(_WEB_SCHEME, url)
        if re.match(_NEVER_A_USER, url) or (not scheme and re.match(_OTHER_SCHEME, url)):
            self.hostless = True
            self.add_text(url)  # as in view-source:https://example.org
            return
        if scheme:
            url = url[scheme.end() :]
        self._add_authority(re.split(r"[/?#]", url, maxsplit=1)[0])

    def add_text(self, text: str) -> None:
        """Add each SCHEME://HOST that stands in a text, such as a command."""
        if "://" not in text:
            return
        for authority in dict.fromkeys(re.findall(_IN_TEXT, text)):
            if "@" not in authority:  # the quote or punctuation after a URL is not part of it
                authority = re.split(r"""["'`][,;:)\]}]|[,;)&]""", authority, maxsplit=1)[0]
            authority = authority.rstrip("\"'`,;)!")
            if authority:
                self._add_authority(authority)

    def _add_authority(self, authority: str) -> None:
        """Add the host of `user@host:port`. A backslash ends the host for a browser, but not for Python."""
        found = None
        if len(self.names) < MAX_HOSTS and len(authority) <= MAX_URL_HEAD and "\\" not in authority:
            found = re.fullmatch(r"(\[.*\]|[^:]*)(?::[0-9]*)?", authority.rpartition("@")[2])
        host = found and normal_host(found[1])
        if host:
            self.names.append(host)
        else:
            self.uncertain = True


def find_hosts(args: dict[str, object]) -> Hosts:
    """Find the hosts of arguments that are named like URLs, and of URLs inside other arguments, at any depth."""
    hosts = Hosts()
    ahead = list(args.items())
    for name, value in ahead:  # it grows meanwhile
        if len(ahead) > MAX_VALUES:
            hosts.uncertain = True
            break
        if isinstance(value, dict):
            ahead += value.items()
        elif isinstance(value, list | tuple):
            ahead += [(name, item) for item in value]
        elif not isinstance(value, str) or not value.strip():
            continue
        elif not _holds_url(str(name), value):
            hosts.add_text(value)
        elif not value.startswith("data:") or "image" not in str(name):
            hosts.add_url(value)
    hosts.names = list(dict.fromkeys(hosts.names))
    return hosts


def _holds_url(name: str, value: str) -> bool:
    if name in ("url", "urls"):
        return True
    if name == "command" or not (re.search(_URL_ARGUMENT, name) or re.search(_URL_ARGUMENT, name.lower())):
        return False
    if name in PATH_OR_URL and ":" not in value:  # Hermes takes it for a file
        return value.startswith("//")
    return value.startswith("//") or not value.startswith(("/", "~", "./", "../"))


def normal_host(host: str) -> str | None:
    """Spell a host in lower case, without a trailing dot, in punycode or as a plain IP. None if it is no host.

    >>> normal_host("Bücher.Example.")
    'xn--bcher-kva.example'
    """
    try:
        if ":" in host:
            return _ipv6(host.removeprefix("[").removesuffix("]"))
        if "%" in host:
            from urllib.parse import unquote

            host = unquote(host, errors="strict")
        if not host.isascii():
            host = _punycode(host)
        host = host.lower().rstrip(".")
        if not re.fullmatch(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*", host):
            return None
        if re.fullmatch(r"[0-9]+|0x[0-9a-f]*", host.rpartition(".")[2]):  # 127.1 and 0x7f000001 are 127.0.0.1
            import socket

            return socket.inet_ntoa(socket.inet_aton(host))
    except (ValueError, OSError):
        return None
    return host


def _ipv6(text: str) -> str:
    import ipaddress

    address = ipaddress.IPv6Address(text)
    return str(address.ipv4_mapped or address)


def _punycode(host: str) -> str:
    """Spell an international name as browsers do. Python's own codec turns ß into ss, which is another host."""
    import unicodedata
    from encodings.idna import nameprep

    if "\u200c" in host or "\u200d" in host or "ẞ" in host:
        raise ValueError("programs differ on a joiner and on the capital ß")
    labels = []
    for written in unicodedata.normalize("NFKC", host).replace("。", ".").split("."):
        label = re.sub("[^ßς]+", lambda part: nameprep(part[0]), written)
        if not label.isascii():
            label = "xn--" + label.encode("punycode").decode()
        labels.append(label)
    return ".".join(labels)
