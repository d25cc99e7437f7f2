"""Which files make up a profile's log."""

import os
import re
from pathlib import Path

_NAME = re.compile(r"agent\.log(?:\.(\d{1,5})|[.-](\d{4}-?\d\d-?\d\d[\d_-]*))?(\.gz)?")


def log_paths(profile_dir: Path) -> list[Path]:
    """agent.log and its backups, oldest first: Hermes' own, and logrotate's dated or gzipped ones."""
    folder = profile_dir / "logs"
    try:
        names = [found for entry in os.scandir(folder) if (found := _NAME.fullmatch(entry.name)) and entry.is_file()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    names.sort(key=lambda name: (not name[2], name[2] or "", -int(name[1] or 0), not name[3]))
    return [folder / name[0] for name in names]


def signature(path: str | Path) -> str:
    """Differs whenever the file may have changed."""
    try:
        status = os.stat(path)
    except OSError as error:
        return f"errno {error.errno}"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
