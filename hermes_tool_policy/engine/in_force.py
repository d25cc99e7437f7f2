"""Find the manifest that is in force in a profile: the file as it is now or, if that is broken, the last good one."""

from __future__ import annotations

import hashlib
import json
import os
import stat

from .. import __version__
from ..common.errors import BadFile
from ..common.text import to_text
from .checks import KINDS
from .rules import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "tool-policy"
MANIFEST = "policy.yaml"
LAST_GOOD = "last-good.json"
_FORMAT = 2  # of last-good.json
_MAX_BYTES = 20_000_000  # the parser has a lower limit, and says so
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY


class InForce:
    """The policy to apply. If the manifest is broken, `error` says how, and the policy is from an earlier one."""

    def __init__(self, policy: Policy, error: str | None = None, source: bytes = b"", on_disk: bool = True) -> None:
        self.policy, self.error = policy, error
        self.source = source  # the manifest's bytes when it was read
        self.on_disk = on_disk  # if not, this process knows a later good manifest than the saved one


_NO_MANIFEST = InForce(Policy({}, []))
_loaded: dict[str, InForce] = {}  # by profile; entries are replaced whole, so threads need no lock


def digest(data: bytes, size: int) -> str:
    """Hash some data to `size` bytes, and return them in hex."""
    return hashlib.blake2b(data, digest_size=size).hexdigest()


def read_regular(path: str) -> bytes:
    """Read a file's bytes. A pipe or a device in its place raises OSError, so that a hook never waits on one."""
    with open(path, "rb", opener=lambda name, _: os.open(name, _READ)) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "not a regular file", path)
        return file.read(min(status.st_size, _MAX_BYTES))


def current(profile_dir: str) -> InForce:
    """Return the policy in force for a hook, from memory if the manifest has not changed.

    The file's bytes are compared at each call, because its time and size can miss an edit.
    """
    known = _loaded.get(profile_dir)
    if known and known.source:
        try:
            descriptor = os.open(f"{profile_dir}/{FOLDER}/{MANIFEST}", _READ)
            try:
                if os.read(descriptor, len(known.source) + 1) == known.source:
                    return known
            finally:
                os.close(descriptor)
        except OSError:
            pass
    found = load(profile_dir, save=True, known=known)
    if found is not _NO_MANIFEST:
        _loaded[profile_dir] = found
    return found


def load(profile_dir: str, *, save: bool = False, known: InForce | None = None) -> InForce:
    """Read the policy in force. With `save`, keep the outcome in last-good.json, so that others need not parse YAML.

    `known` is what this process had in force before, which counts if it is newer than the saved one.
    """
    path, saved_path = f"{profile_dir}/{FOLDER}/{MANIFEST}", f"{profile_dir}/{FOLDER}/{LAST_GOOD}"
    try:
        source, error = read_regular(path), None
    except OSError as failure:
        if isinstance(failure, FileNotFoundError | NotADirectoryError) and not os.path.islink(path):
            return _NO_MANIFEST
        source, error = b"", f"{path}: {failure.strerror}"
    saved, good = _read_saved(saved_path, source)
    on_disk = True
    if known and known.policy.revision and not (good and known.on_disk):
        good, on_disk = known.policy, False
    revision = digest(source, 6)
    if not error and saved.get("format") == _FORMAT and saved.get("version") == __version__:
        if good and good.revision == revision:
            return InForce(good, None, source, on_disk)
        if saved.get("broken") == revision:
            error = str(saved.get("error"))
    if not error:
        try:
            good = _parse(source, path)
        except BadFile as mistake:
            error = str(mistake)
        except Exception as failure:  # such as a parser that was uninstalled under a running Hermes
            return InForce(good or _stand_in(source), f"{path}: cannot be parsed here: {failure!r}", b"", on_disk)
        on_disk = save and _save(saved_path, good, error, revision)
    return InForce(good or _stand_in(source), error, source, on_disk)


def lost_manifest(profile_dir: str) -> Policy | None:
    """Return the last good manifest of a profile whose manifest has since been removed. It is not in force."""
    if os.path.lexists(f"{profile_dir}/{FOLDER}/{MANIFEST}"):
        return None
    return _read_saved(f"{profile_dir}/{FOLDER}/{LAST_GOOD}")[1]


def read_policy(path: str | os.PathLike[str]) -> Policy:
    """Parse the manifest in any file, or in a stream such as /dev/stdin. A mistake raises BadFile."""
    name = os.fspath(path)
    if not name.startswith("/dev/"):
        return _parse(read_regular(name), name)
    with open(name, "rb") as stream:
        return _parse(stream.read(_MAX_BYTES), name)


def _parse(source: bytes, path: str) -> Policy:
    from .parse import parse  # it loads ruamel.yaml

    return parse(source, path, digest(source, 6))


def _read_saved(path: str, source: bytes = b"") -> tuple[dict[str, Any], Policy | None]:
    """Return the contents of last-good.json and the policy in it. Both are empty if it is missing or damaged."""
    try:
        saved = json.loads(read_regular(path))
        if saved["revision"] is None:
            return saved, None
        manifest = saved["manifest"] if "format" in saved else _from_format_1(saved["policy"], source)
        return saved, Policy.load(manifest, saved["revision"])
    except Exception:
        return {}, None


def _from_format_1(policy: dict[str, Any], source: bytes) -> dict[str, Any]:
    """Convert a policy that was saved in format 1 of last-good.json to the shape of a manifest.

    Format 1 has a list of entries, no `log` or `paths` around those keys, and patterns as the keys of a dict.
    It holds `on_error: allow` also where that was only the default, so that counts only if the manifest says it too.
    """

    def pick(values: dict[str, Any], *keys: str) -> dict[str, Any]:
        return {key: values[key] for key in keys if key in values}

    tools = {}
    for old in policy.get("tools", ()):
        entry = pick(old, "access", "action", "reason")
        if "within" in old or old.get("never"):
            entry["paths"] = pick(old, "within", "never")
        if old.get("deny_args"):
            entry["deny_args"] = {argument: list(patterns) for argument, patterns in old["deny_args"].items()}
        tools[old["key"]] = entry
    settings = pick(policy, "mode", "defaults")
    if policy.get("on_error") == "deny" or "on_error:allow" in _bare_lines(source):
        settings |= pick(policy, "on_error")
    return settings | {"log": pick(policy, "max_mb", "backups"), "tools": tools}


def _save(path: str, good: Policy | None, error: str | None, revision: str) -> bool:
    """Write last-good.json, with the mistake in this revision if it has one. Returns whether that worked."""
    saved: dict[str, object] = {"format": _FORMAT, "version": __version__, "manifest": None, "revision": None}
    if good:
        saved.update(manifest=good.dump(), revision=good.revision)
    if error:
        saved.update(broken=revision, error=error)
    try:
        from ..common.files import write_atomic

        write_atomic(path, json.dumps(saved).encode())
    except Exception:
        return False
    return True


def _stand_in(source: bytes) -> Policy:
    """Make the policy for a broken manifest that has no earlier good one, so that no call can be checked.

    If the text plainly enforces, every call is denied, unless it has `on_error: allow` or no sign of a rule.
    """
    lines = _bare_lines(source)
    if "mode:enforce" not in lines or "on_error:allow" in lines:
        return _NO_MANIFEST.policy
    text = "\n".join(lines)
    if "deny" in text or any(f"{kind.KEY}:" in text for kind in KINDS):
        return Policy({"mode": "enforce", "on_error": "deny"}, [])
    return _NO_MANIFEST.policy


def _bare_lines(source: bytes) -> set[str]:
    """Return a manifest's lines in lower case, without quotes, comments or blanks. An indented one keeps one blank."""
    text = to_text(source[:1_000_000]).lower().replace('"', "").replace("'", "")
    lines = set()
    for line in text.splitlines():
        indent = " " if line[:1].isspace() else ""
        lines.add(indent + "".join(line.partition("#")[0].split()))
    return lines
