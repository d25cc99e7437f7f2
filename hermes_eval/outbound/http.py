"""Call an address that the user named, waiting when told to and never following a redirect."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from hermes_tool_policy import __version__
from hermes_tool_policy.common.errors import Error, ProblemFound
from hermes_tool_policy.common.masking import mask

TRIES = 5
LONGEST_WAIT_S = 300
MAX_REPLY_BYTES = 2_000_000
_TRY_AGAIN = {429, 502, 503, 504}
_IGNORED_PINGS = (b"OK (not found)", b"OK (rate limited)")  # Healthchecks sends these with status 200


class Unreachable(ProblemFound):
    """Raised when a request gets no answer from the server."""


@dataclass(frozen=True)
class Response:
    """A server's reply. If the request was repeated, it is the last one."""

    status: int
    body: bytes
    note: str = ""
    retry_after: str = ""  # the header of that name

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def __str__(self) -> str:
        text = self.note or " ".join(mask(self.body.decode(errors="replace")).split())[:300]
        return f"HTTP {self.status}: {text}" if text else f"HTTP {self.status}"


def checked_url(url: str, source: str) -> str:
    """Return the URL without stray spaces, or raise an error that names the flag or variable that it came from."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isascii() or not url.isprintable() or " " in url:
        raise Error(f"{source} must be an http:// or https:// URL")
    if parts.username is not None:
        raise Error(f"{source} must not hold a user or password; keys go in environment variables")
    return url


def below(url: str, path: str) -> str:
    """Add `path` to the end of a URL's path, unless it is there already."""
    parts = urlsplit(url)
    return parts._replace(path=parts.path.rstrip("/").removesuffix(path) + path).geturl()


def shown(url: str) -> str:
    """Return a URL for a message, without the user, password and query, which may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def post(
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    timeout_s: float,
    wait: Callable[[float], object] = time.sleep,
    also_retried: tuple[int, ...] = (),
) -> Response:
    """Post a body, and repeat it while the server says that it is busy. A request with no answer is not repeated."""
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value).isprintable() or not name or set(name) & set(" :"):
            raise Error(f"the HTTP header {name!r} holds a character that a header cannot carry")
    tried = 0
    while True:
        tried += 1
        response = _request(url, body, {"Content-Type": "application/json", **headers}, timeout_s)
        if response.status not in (*_TRY_AGAIN, *also_retried) or tried == TRIES:
            return response
        delay = _retry_after(response.retry_after, default=2 ** (tried - 1))
        if delay > LONGEST_WAIT_S:
            return Response(response.status, b"", f"the server asks to wait {delay:.0f} s; try again later")
        wait(delay)


def ping(url: str, timeout_s: float = 10) -> str | None:
    """Call a monitor once, and return why that failed, or None. The reason leaves out the path, which is a key."""
    try:
        response = _request(url, None, {}, timeout_s)
    except Unreachable as error:
        return str(error).replace(shown(url), urlsplit(url).netloc)
    if not response.ok:
        return str(replace(response, body=b""))
    if response.body.strip() in _IGNORED_PINGS:
        return f"{response}, so the monitor did not count the call"
    return None


def _request(url: str, body: bytes | None, headers: Mapping[str, str], timeout_s: float) -> Response:
    """Make one POST request or, if there is no body, one GET request."""
    import http.client  # slow to import, and most suites have no judge
    import urllib.request

    local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    opener = urllib.request.OpenerDirector()  # with no handler for redirects
    opener.add_handler(urllib.request.ProxyHandler({} if local else None))
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    sent = {"User-Agent": f"hermes-eval/{__version__}", **headers}
    try:
        with opener.open(urllib.request.Request(url, body, sent), timeout=timeout_s) as reply:
            if 300 <= reply.status < 400:
                return Response(reply.status, b"", "a redirect, which is not followed; name the final address")
            return Response(reply.status, reply.read(MAX_REPLY_BYTES), retry_after=reply.headers.get("Retry-After", ""))
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(f"no answer from {shown(url)}: {getattr(error, 'reason', error)}") from None


def _retry_after(header: str, default: float) -> float:
    import email.utils

    try:
        return max(0.0, float(header))
    except ValueError:
        date = email.utils.parsedate_tz(header)
        return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else default
