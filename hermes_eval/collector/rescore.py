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
from ..scoring.score import stream
from ..scoring.settings import Settings
from ..scoring.verdict import rejudge
from .appender import Summary
from .collect import collector_lock
from .corrections import TIMES, corrected, log_time
from .logfiles import log_paths
from .record_file import AMENDMENTS, STORE, SUPERSEDED, Record, RecordFile, as_line, parse
from .regressions import Baselines
from .state import read_state, write_state

_BATCH = 1000  # lines
_NOT_COUNTED = {"limits", "notes", "errors"}  # keys that no counter depends on


@dataclass
class Rescored:
    """What `rescore` did, or would do."""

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
        judge = _Judge(home, settings, zone)
        rescored.writelines(map(judge.line, _amended_lines(runs, amendments)))
        if judge.result.changed and not dry_run:
            judge.result.backups = _back_up([runs, amendments])
            rescored.seek(0)
            _keep_superseded(runs, amendments, rescored, RecordFile(home.eval_dir / SUPERSEDED))
            rescored.seek(0)
            _replace(runs, amendments, rescored, home.eval_dir / "state.json")
    return judge.result


def _amended_lines(runs: RecordFile, amendments: RecordFile) -> Iterator[bytes]:
    """The lines of eval.jsonl, with the latest correction in the place of each run that has one."""
    corrections = amendments.latest()
    for line in runs.lines():
        record = parse(line) if corrections else None
        if record and str(record.get("run_id")) in corrections:
            yield as_line(corrections[str(record.get("run_id"))])
        else:
            yield line


def _back_up(files: list[RecordFile]) -> list[Path]:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S-%f}"
    backups = []
    for file in files:
        if file.size():
            backups.append(Path(f"{file.path}.{stamp}.bak"))
            write_atomic(backups[-1], file.lines())
    return backups


def _keep_superseded(runs: RecordFile, amendments: RecordFile, new_lines: Iterator[bytes], kept: RecordFile) -> None:
    """Keep the records that Prometheus has counted and that are about to go, so that no counter falls."""
    amended = defaultdict(list)
    for record in amendments.records():
        amended[str(record.get("run_id"))].append(record)

    def superseded() -> Iterator[bytes]:
        for old_line, new_line in zip(runs.lines(), new_lines, strict=True):
            old, new = parse(old_line), parse(new_line)
            if old and new:
                for record in (old, *amended.get(str(old.get("run_id")), ())):
                    if any(record[key] != new.get(key) for key in record.keys() - _NOT_COUNTED):
                        yield as_line(record)

    kept.mend()
    lines = superseded()
    while batch := b"".join(itertools.islice(lines, _BATCH)):
        kept.append(batch)


def _replace(runs: RecordFile, amendments: RecordFile, lines: Iterator[bytes], state_path: Path) -> None:
    """After each step the two files together show all the old verdicts or all the new ones."""
    state = read_state(state_path)
    in_step = state and runs.still_has(state.store) and amendments.still_has(state.amendments)
    if amendments.size():
        write_atomic(runs.path, _amended_lines(runs, amendments))
        amendments.path.unlink()
    write_atomic(runs.path, lines)
    if state and in_step:  # the collector goes on where it was, and makes its summary anew
        state.store, state.amendments, state.summary = runs.mark(), amendments.mark(), Summary()
        write_state(state_path, state)


class _Judge:
    """Turns the stored lines, in order, into the new ones."""

    def __init__(self, home: Home, settings: Settings, zone: tzinfo | None) -> None:
        self.home, self.settings, self.zone = home, settings, zone
        self.result = Rescored(home.eval_dir / STORE)
        self._baselines = Baselines()
        self._profiles = home.all_profiles()
        self._in_logs: dict[str, list[tuple[str, Record]]] = defaultdict(list)  # by run id, with the log's profile
        for name, directory in self._profiles.items():
            # Only stored runs are looked up, and one of those without an ending is known to be dead.
            for record in stream([*log_paths(directory)], settings=settings, tz=zone, profile=name, finished=True):
                if record.run_id:
                    self._in_logs[record.run_id].append((name, record.to_json()))

    def line(self, line: bytes) -> bytes:
        """The line that takes the place of this one."""
        stored = parse(line)
        if not stored or stored.get("schema") != SCHEMA or not isinstance(stored.get("run_id"), str):
            self.result.skipped += bool(line.strip())
            return line
        if not self.home.includes(stored.get("profile") or DEFAULT_PROFILE):
            return line
        try:
            record = self._with_logs(rejudge(stored, self.settings))
        except ValueError:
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
                fresh = _with_offsets_of(record, fresh)
            if fresh["profile"] != log_profile:  # the log itself says that the run is another profile's
                record = record | {"profile": fresh["profile"]}
            record = corrected(record, fresh, self._profiles, rejudging=True)
        return record


def _with_offsets_of(stored: Record, fresh: Record) -> Record:
    """The fresh record in the time zone with which the run was collected."""
    times = {}
    for key in TIMES:
        known = stored.get(key) or stored.get("last_seen_at")
        if fresh[key] and isinstance(known, str):
            times[key] = log_time(fresh[key]) + known.removeprefix(log_time(known))
    return fresh | times
