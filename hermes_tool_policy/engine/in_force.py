"""Which manifest is in force in a profile: the file as it is now or, if that is broken, the last good one."""

from __future__ import annotations

import json
import os
import stat

from .. import __version__
from .rules import Policy

try:
    from _blake2 import blake2b  # hashlib would load OpenSSL, a tenth of the shell hook's time
except ImportError:
    from hashlib import blake2b

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "tool-policy"
MANIFEST = "policy.yaml"
LAST_GOOD = "last-good.json"
_MAX_BYTES = 20_000_000  # the parser has a lower limit, and says so
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY


class InForce:
    """The policy to apply, and what is wrong with the manifest if that is not its source."""

    def __init__(self, policy: Policy, error: str | None = None, source: bytes = b"", on_disk: bool = True) -> None:
        self.policy, self.error, self.source = policy, error, source
        self.on_disk = on_disk  # if not, this process knows a later good manifest than the saved one


_NO_MANIFEST = InForce(Policy({}))
_loaded: dict[str, InForce] = {}  # by profile; entries are replaced whole, so threads need no lock


def digest(data: bytes, size: int) -> str:
    """A hash of `size` bytes, in hex."""
    return blake2b(data, digest_size=size).hexdigest()


def read_regular(path: str) -> bytes:
    """A file's bytes. A pipe or device in its place is an error rather than a wait."""
    with open(path, "rb", opener=lambda name, _: os.open(name, _READ)) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "not a regular file", path)
        return file.read(min(status.st_size, _MAX_BYTES))


def current(profile_dir: str) -> InForce:
    """What is in force for a hook. The file's bytes are compared at each call: times and sizes can miss an edit."""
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
    """Read what is in force. `save` remembers the outcome, so that other processes need not parse YAML."""
    path, saved_path = f"{profile_dir}/{FOLDER}/{MANIFEST}", f"{profile_dir}/{FOLDER}/{LAST_GOOD}"
    try:
        source, error = read_regular(path), None
    except OSError as failure:
        if isinstance(failure, FileNotFoundError | NotADirectoryError) and not os.path.islink(path):
            return _NO_MANIFEST
        source, error = b"", f"{path}: {failure.strerror}"
    saved, good = _read_saved(saved_path)
    on_disk = True
    if known and known.policy.revision and not (good and known.on_disk):
        good, on_disk = known.policy, False
    revision = digest(source, 6)
    if not error and saved.get("version") == __version__:
        if good and good.revision == revision:
            return InForce(good, None, source, on_disk)
        if saved.get("broken") == revision:
            error = str(saved.get("error"))
    if not error:
        try:
            good, error = _parse(source, path, revision, good)
        except Exception as failure:  # such as a parser that was uninstalled under a running Hermes
            return InForce(good or _unusable(source), f"{path}: cannot be parsed here: {failure!r}", b"", on_disk)
        on_disk = save and _save(saved_path, good, error, revision)
    return InForce(good or _unusable(source), error, source, on_disk)


def _parse(source: bytes, path: str, revision: str, good: Policy | None) -> tuple[Policy | None, str | None]:
    from ..common.errors import BadFile
    from ..manifest.parse import parse

    try:
        return Policy(parse(source, path), revision), None
    except BadFile as error:
        return good, str(error)


def _read_saved(path: str) -> tuple[dict[str, Any], Policy | None]:
    try:
        saved = json.loads(read_regular(path))
        return saved, Policy(saved["policy"], saved["revision"]) if saved["policy"] else None
    except Exception:
        return {}, None


def _save(path: str, good: Policy | None, error: str | None, revision: str) -> bool:
    saved = {"version": __version__, "policy": good and good.spec, "revision": good and good.revision}
    if error:
        saved.update(broken=revision, error=error)
    try:
        from ..common.files import write_atomic

        write_atomic(path, json.dumps(saved).encode())
    except Exception:
        return False
    return True


def _unusable(source: bytes) -> Policy:
    """With no good manifest calls are allowed, unless the broken one plainly asks to fail closed."""
    text = source[:1_000_000].decode("utf-8-sig", "replace").lower().replace('"', "").replace("'", "")
    lines = {"".join(line.partition("#")[0].split()) for line in text.splitlines() if not line[:1].isspace()}
    closed = {"mode:enforce", "on_error:deny"} <= lines
    return Policy({"mode": "enforce", "on_error": "deny", "unusable": True} if closed else {})
