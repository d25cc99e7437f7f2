"""Find the files that make up a profile's log."""

import os
from pathlib import Path

from ..scoring.files import backup_order

LOG_NAME = "agent.log"


def all_log_paths(profile_dir: Path) -> list[Path]:
    """List agent.log and its backups, oldest first. Backups may be one folder down, as with logrotate's `olddir`."""
    folder = profile_dir / "logs"
    if not folder.is_dir():
        return []
    entries = list(os.scandir(folder))
    for subfolder in [entry for entry in entries if entry.is_dir() and os.access(entry, os.R_OK | os.X_OK)]:
        entries += [entry for entry in os.scandir(subfolder) if entry.name != LOG_NAME]
    found = []
    for entry in entries:
        order = backup_order(entry.name, LOG_NAME)
        if order and (entry.is_file() or entry.is_symlink()):
            found.append((order, entry.path))
    return [Path(path) for _, path in sorted(found)]


def log_paths(profile_dir: Path) -> list[Path]:
    """List the profile's log files that can be opened, oldest first."""
    return [path for path in all_log_paths(profile_dir) if path.is_file() and os.access(path, os.R_OK)]


def signature(path: Path) -> str:
    """Return a text made of a file's inode, size and times, which differs whenever the file may have changed."""
    try:
        status = os.stat(path)
    except OSError as error:
        return f"errno {error.errno}"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
