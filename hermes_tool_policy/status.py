"""The state of a profile's policy, read without changing anything."""

import os
from pathlib import Path
from typing import NamedTuple

from . import logs
from .common.files import StrPath
from .engine import in_force
from .engine.counts import COUNTS
from .engine.journal import DECISIONS, METRICS
from .engine.rules import Policy
from .wiring.holding import HeldLimit, held_limits
from .wiring.profile import inspect


class Status(NamedTuple):
    """What is in force, and whether it reaches Hermes."""

    manifest: str | None  # its path, if there is one
    mode: str | None  # of the manifest in force, which after a broken edit is the last good one
    revision: str | None
    on_error: str
    error: str | None  # what is wrong with the manifest
    adapters: list[str]  # `plugin`, `shell`, or none
    last_fired: str | None  # the last tool call that the hook saw, in ISO 8601
    last_api_event: str | None
    problems: list[str]  # with the wiring or the logs
    limits: list[HeldLimit]
    own_modes: dict[str, str]  # of the entries and overrides whose mode is not the manifest's


def status(profile_dir: StrPath) -> Status:
    """The status of the profile with this home."""
    folder = Path(os.path.abspath(profile_dir), in_force.FOLDER)
    found = in_force.load(str(folder.parent))
    adapters, problems = inspect(folder.parent)
    times = []
    for name in (DECISIONS, METRICS):
        path = folder / name
        try:
            times.append(logs.last_time(profile_dir, name))
        except OSError as error:
            times.append(None)
            problems.append(f"{path} cannot be read: {error.strerror}")
        if os.path.exists(path) and not (path.is_file() and os.access(path, os.W_OK)):
            problems.append(f"{path} is not a file that can be written, so events go unlogged")
    policy = found.policy
    manifest = str(folder / in_force.MANIFEST) if policy.mode or found.error else None
    last_fired, last_api_event = times
    limits = held_limits(policy, folder.parent, adapters)
    counts = folder.parent / COUNTS
    writable = counts if os.path.lexists(counts) else folder
    if limits and not (writable.is_dir() and os.access(writable, os.W_OK)):
        problems.append(f"{counts} cannot be written, so tokens_per_day and the shell hook's limits are not held")
    return Status(
        manifest,
        policy.mode,
        policy.revision,
        policy.on_error,
        found.error,
        adapters,
        last_fired,
        last_api_event,
        problems,
        limits,
        _own_modes(policy),
    )


def _own_modes(policy: Policy) -> dict[str, str]:
    modes = {entry.name: entry.mode for entry in policy.entries}
    for index, override in enumerate(policy.overrides):
        modes[f"overrides[{index}]"] = override.layer.mode
        modes.update({f"overrides[{index}].{entry.name}": entry.mode for entry in override.layer.entries})
    return {part: mode for part, mode in modes.items() if mode and mode != policy.mode}
