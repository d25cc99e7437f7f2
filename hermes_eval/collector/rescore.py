"""Judge the stored runs again, by today's config.yaml and release. Nothing else rewrites eval.jsonl."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home

from ..config import load_config
from ..record import SCHEMA
from ..scoring.recorder import CLOCK_NOTES
from ..scoring.score import stream
from ..scoring.settings import Settings
from ..scoring.stored import mask_record
from ..scoring.verdict import rejudge
from .appender import Summary
from .collect import collector_lock
from .corrections import TIMES, corrected, log_time
from .full_pass import remove_temporary_files
from .logfiles import log_paths
from .record_file import AMENDMENTS, STORE, SUPERSEDED, Record, RecordFile, as_line, parse
from .regressions import Baselines
from .state import STATE, read_state, write_state
from .status import read_status

_BATCH = 1000  # lines
_NOT_COUNTED = {"limits", "notes", "errors"}  # keys that no counter depends on
_BACKUP_STAMP = "[0-9]" * 8 + "-" + "[0-9]" * 6 + "-" + "[0-9]" * 6  # so that a copy which a user named stays


@dataclass
class Rescored:
    """The counts of what `rescore` changed, or would change."""

    store: Path
    runs: int = 0  # that were judged
    from_logs: int = 0  # of those, how many the logs still show
    changed: int = 0
    now_failed: int = 0
    no_longer_failed: int = 0
    skipped: int = 0  # lines that are no record of this release; they stay as they are
    backups: list[Path] = field(default_factory=list)


def rescore_runs(home: Home, zone: tzinfo | None = None, dry_run: bool = False) -> Rescored:
    """Rewrite the chosen profiles' runs in their places. Without a `zone`, their times keep their offsets."""
    home.profiles()  # raises for an unknown one
    settings = load_config(home).settings
    if not (home.eval_dir / STORE).exists():
        raise Error(f"no runs are stored in {home.eval_dir / STORE}; run `hermes-eval collect` first")
    with collector_lock(home), tempfile.TemporaryFile(dir=home.eval_dir) as rescored:
        runs, amendments = RecordFile(home.eval_dir / STORE), RecordFile(home.eval_dir / AMENDMENTS)
        if not dry_run:
            remove_temporary_files(home)
        judge = _Judge(home, settings, zone)
        for line in _amended_lines(runs, amendments):
            rescored.write(_masked_line(judge.line(line)))
        if dry_run:
            return judge.result
        superseded = RecordFile(home.eval_dir / SUPERSEDED)
        if _holds_secrets(superseded):
            write_atomic(superseded.path, map(_masked_line, superseded.lines()))
        if judge.result.changed or _holds_secrets(runs) or _holds_secrets(amendments):
            judge.result.backups = _back_up([runs, amendments])
            rescored.seek(0)
            _keep_superseded(runs, amendments, rescored, superseded)
            rescored.seek(0)
            _replace(runs, amendments, rescored, home.eval_dir / STATE)
    return judge.result


def _masked_line(line: bytes) -> bytes:
    """Mask what an earlier release left in a stored line. A line that needs no mask stays byte for byte."""
    record = parse(line)
    if not record:
        return line
    masked = mask_record(record)
    return line if masked == record else as_line(masked)


def _holds_secrets(file: RecordFile) -> bool:
    return any(_masked_line(line) != line for line in file.lines())


def _amended_lines(runs: RecordFile, amendments: RecordFile) -> Iterator[bytes]:
    """Yield the lines of eval.jsonl, with each corrected run's latest record in place of its first."""
    corrections = amendments.latest()
    for line in runs.lines():
        record = parse(line) if corrections else None
        if record and str(record.get("run_id")) in corrections:
            yield as_line(corrections[str(record.get("run_id"))])
        else:
            yield line


def _back_up(files: list[RecordFile]) -> list[Path]:
    """Copy the files with their secrets masked, and then delete the copies that earlier rescores made."""
    earlier: list[Path] = []
    for file in files:
        earlier += file.path.parent.glob(f"{file.path.name}.{_BACKUP_STAMP}.bak")
    stamp = f"{datetime.now():%Y%m%d-%H%M%S-%f}"
    backups = []
    for file in files:
        if file.size():
            backups.append(Path(f"{file.path}.{stamp}.bak"))
            write_atomic(backups[-1], map(_masked_line, file.lines()))
    for path in earlier:
        path.unlink()
    return backups


def _keep_superseded(runs: RecordFile, amendments: RecordFile, new_lines: Iterator[bytes], kept: RecordFile) -> None:
    """Append the replaced records to superseded.jsonl, so that no counter of Prometheus falls."""
    amended = defaultdict(list)
    for record in amendments.records():
        amended[str(record.get("run_id"))].append(record)

    def superseded() -> Iterator[bytes]:
        for old_line, new_line in zip(runs.lines(), new_lines, strict=True):
            old, new = parse(old_line), parse(new_line)
            if old and new:
                for record in map(mask_record, (old, *amended.get(str(old.get("run_id")), ()))):
                    if any(record[key] != new.get(key) for key in record.keys() - _NOT_COUNTED):
                        yield as_line(record)

    kept.mend()
    lines = superseded()
    while batch := b"".join(itertools.islice(lines, _BATCH)):
        kept.append(batch)


def _replace(runs: RecordFile, amendments: RecordFile, lines: Iterator[bytes], state_path: Path) -> None:
    """Replace the store with the new lines. After each step it shows either all old verdicts or all new ones."""
    state = read_state(state_path)
    in_step = state and runs.has_only_grown_since(state.store) and amendments.has_only_grown_since(state.amendments)
    if amendments.size():
        write_atomic(runs.path, _amended_lines(runs, amendments))
        amendments.path.unlink()
    write_atomic(runs.path, lines)
    if state and in_step:  # the collector goes on where it was, and makes its summary anew
        state.store, state.amendments, state.summary = runs.mark(), amendments.mark(), Summary()
        write_state(state_path, state)


class _Judge:
    """The judge of the stored lines, which it must be given in order, since each run adds to the baselines."""

    def __init__(self, home: Home, settings: Settings, zone: tzinfo | None) -> None:
        self.home, self.settings, self.zone = home, settings, zone
        self.result = Rescored(home.eval_dir / STORE)
        self._baselines = Baselines()
        self._profiles = home.all_profiles()
        self._in_logs: dict[str, list[tuple[str, Record]]] = defaultdict(list)  # by run id, with the log's profile
        status = read_status(home)
        tz = zone or (status.zone if status else None)
        for name, directory in self._profiles.items():
            # Only stored runs are looked up, and one of those without an ending is known to be dead.
            for record in stream([*log_paths(directory)], settings=settings, tz=tz, profile=name, finished=True):
                if record.run_id:
                    self._in_logs[record.run_id].append((name, record.to_json()))

    def line(self, line: bytes) -> bytes:
        """Judge one stored line again, and return the line that takes its place."""
        stored = parse(line)
        if not stored or stored.get("schema") != SCHEMA or not isinstance(stored.get("run_id"), str):
            self.result.skipped += bool(line.strip())
            return line
        if not self.home.includes(stored.get("profile") or DEFAULT_PROFILE):
            return line
        try:
            record = self._with_logs(rejudge(mask_record(stored), self.settings))
        except (ValueError, TypeError):  # someone has edited it
            self.result.skipped += 1
            return line
        record["regressions"] = self._baselines.regressions(record)
        self._baselines.add(record)
        self.result.runs += 1
        if record == stored:
            return line
        self.result.changed += 1
        self.result.now_failed += record["failed"] and not stored.get("failed")
        self.result.no_longer_failed += bool(stored.get("failed")) and not record["failed"]
        return as_line(record)

    def _with_logs(self, record: Record) -> Record:
        shown = self._in_logs.get(record["run_id"], [])
        self.result.from_logs += bool(shown)
        for log_profile, fresh in shown:
            if not self.zone:
                fresh = _in_stored_zone(fresh, record, self.settings)
            if fresh["profile"] != log_profile:  # the log itself says that the run is another profile's
                record = record | {"profile": fresh["profile"]}
            if "card_left_open" in record["failed_reasons"] and fresh["card_state"] is None:
                continue  # the line that ended the worker's turns is gone; a further turn is the collector's to find
            record = corrected(record, fresh, self._profiles, rejudging=True)
        return record


def _in_stored_zone(fresh: Record, stored: Record, settings: Settings) -> Record:
    """Return the fresh record as if its log had been read in the time zone with which the run was collected.

    That zone is known only by the offsets of the stored times. The run's length follows from them, since the clocks
    may have changed during the run in one zone and not in the other.
    """
    offsets = {}  # by the time that the log shows
    for key in TIMES:
        if log_time(stored.get(key)):
            offsets[log_time(stored[key])] = stored[key].removeprefix(log_time(stored[key]))
    fresh_times = {key: fresh[key] for key in TIMES if fresh[key]}
    known = [time for time in fresh_times.values() if log_time(time) in offsets]
    if not offsets or (known and all(time.endswith(offsets[log_time(time)]) for time in known)):
        return fresh  # it was read in that zone

    moved = dict(fresh)
    last_offset = offsets[max(offsets)]
    for key, time in fresh_times.items():
        moved[key] = log_time(time) + offsets.get(log_time(time), last_offset)
    if moved["started_at"] and moved["ended_at"]:
        moved["wall_s"] = _seconds_between(moved["started_at"], moved["ended_at"])
    moved["notes"] = [note for note in fresh["notes"] if note not in CLOCK_NOTES]
    moved["notes"] += [note for note in CLOCK_NOTES if note in (stored.get("notes") or ())]
    return rejudge(moved, settings)


def _seconds_between(start: str, end: str) -> float | None:
    """Return a run's length as the recorder gives it: None if the clock was set back during the run."""
    length = (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    if length < -1:
        return None
    return round(max(length, 0.0), 3)
