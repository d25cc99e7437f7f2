"""Read what Hermes does not book of its cron jobs, but leaves in their output files and its logs."""

import contextlib
import io
import os
import re
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hermes_tool_policy.common.masking import mask

from ..scoring.clock import Clock, seconds
from ..scoring.reader import read_log
from ..store.times import DAY
from .cron import COMPLETED, DELIVERY_S, FAILED, CronJob, Firing

ERROR_LOGS = ("errors.log.2", "errors.log.1", "errors.log")
REMEMBERED_S = 30 * DAY
HEADER_BYTES = 2000
OUTPUT_BYTES = 1 << 20  # of a firing's output file; its prompt comes first
_JOB_NAME = re.compile(r"^(?:# Cron Job|- name): (.+?)(?: \(FAILED\))?$", re.MULTILINE)
_NEVER_FIRED = "# Cron job removed before firing"
# What Hermes puts into the prompt after a job's script. The result of another job's script may stand before it.
_SCRIPT_RESULT = re.compile(
    r"^## Script (?:Output\nThe following data|Error\nThe data-collection script failed.*\n+```\n([^`]*))", re.MULTILINE
)


def read_removed_jobs(folder: Path, jobs: list[CronJob]) -> tuple[dict[str, str], list[Firing]]:
    """Return the masked names of the jobs that Hermes has lately removed, by id, and the firings that they missed.

    `folder` is the profile's home, and `jobs` are those that it still has.
    """
    present = {job.id for job in jobs}
    names, missed = {}, []
    for outputs in folder.glob("cron/output/*"):
        with contextlib.suppress(OSError):
            is_removed_job = outputs.name.isprintable() and outputs.name not in present
            if not is_removed_job or time.time() - outputs.stat().st_mtime > REMEMBERED_S:
                continue
            latest = max((path for path in outputs.glob("*.md") if path.is_file()), default=None)
            if latest is None:
                continue
            head = _head(latest, HEADER_BYTES)
            named = _JOB_NAME.search(head)
            if named:
                names[outputs.name] = mask(named[1])
            if head.startswith(_NEVER_FIRED):
                error = "its time passed while the scheduler was down, and it was removed without running"
                missed.append(Firing("missed", outputs.name, FAILED, None, latest.stat().st_mtime, 0, error))
    return names, missed


def _head(path: Path, size: int) -> str:
    """Read the beginning of a file, or nothing if it cannot be read."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size).decode(errors="replace")
    return ""


def add_unbooked_failures(folder: Path, jobs: list[CronJob], firings: list[Firing]) -> None:
    """Correct the firings of the profile whose home is `folder`. `firings` are in order."""
    completed = defaultdict(list)
    for firing in firings:
        if firing.status == COMPLETED:
            completed[firing.job_id].append(firing)
    for job in jobs:
        its_firings = completed[job.id]
        if not job.script_only:
            del completed[job.id]  # its runs tell of their deliveries
        if job.has_script and not job.script_only:
            if job.last_firing and job.last_firing.status == COMPLETED:
                its_firings.append(job.last_firing)
            _add_script_errors(folder / "cron" / "output" / job.id, its_firings)
    if any(completed.values()):
        _add_lost_deliveries(folder / "logs", completed)
    for firing in firings:
        if firing.was_interrupted and not firing.delivered and not firing.delivery_error:
            firing.delivered = _has_logged_delivery(folder / "logs" / "agent.log", firing)


def _has_logged_delivery(log: Path, firing: Firing) -> bool:
    """Say whether a line of the log tells of a delivery while the firing ran, by our clock or by Hermes'."""
    words = f" cron.scheduler: Job '{firing.job_id}': delivered to ".encode()
    with contextlib.suppress(OSError), log.open("rb") as file:
        for line in file:
            stamp = line[: len("2026-03-14 09:30:00,000")].decode(errors="replace")
            if words not in line or not seconds(stamp):
                continue
            for offset_s in (Clock().offset(stamp)[0], firing.utc_offset_s):
                if firing.at <= seconds(stamp) - offset_s <= (firing.ended or 0):
                    return True
    return False


def _add_script_errors(outputs: Path, firings: list[Firing]) -> None:
    """Fail the firings whose script for gathering data failed. Hermes tells only the model of that."""
    try:
        names = sorted(os.listdir(outputs))
    except (OSError, ValueError):  # the latter for an id that is no file name
        return
    for firing in firings:
        first = _output_name(firing.started or firing.at - DELIVERY_S, firing)
        index = bisect_right(names, _output_name(firing.ended or firing.at, firing))
        if not index or names[index - 1] < first:
            continue
        errors = _SCRIPT_RESULT.findall(_head(outputs / names[index - 1], OUTPUT_BYTES))
        if errors and errors[-1]:
            firing.status, firing.error, firing.script_failed = FAILED, errors[-1].strip(), True


def _output_name(at: float, firing: Firing) -> str:
    """Return the name of an output that is saved at this moment of the firing."""
    return time.strftime("%Y-%m-%d_%H-%M-%S.md", time.gmtime(at + firing.utc_offset_s))


def _add_lost_deliveries(logs: Path, firings_by_job: dict[str, list[Firing]]) -> None:
    """Give scripts' firings the delivery errors in errors.log. Hermes 0.19 books only that of the last firing.

    The log's times are in this machine's zone or in that of the bookings. A line comes just before its firing's end.
    """
    local = Clock()
    for stamp, job_id, error in _delivery_errors(logs):
        firings = firings_by_job.get(job_id)
        if not firings or not seconds(stamp):
            continue
        fitting = []
        for offset_s in {local.offset(stamp)[0], firings[0].utc_offset_s, firings[-1].utc_offset_s}:
            at = seconds(stamp) - offset_s
            index = bisect_right(firings, at, key=lambda firing: firing.at)
            if index:
                to_end_s = (firings[index - 1].ended or 0) - at
                if 0 <= to_end_s <= DELIVERY_S:
                    fitting.append((to_end_s, index - 1))
        if fitting:
            _, index = min(fitting)
            firings[index].delivery_error = error


def _delivery_errors(logs: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the stamp, job id and text of each delivery error in errors.log and its backups."""
    lines = []
    for path in (logs / name for name in ERROR_LOGS):
        with contextlib.suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    lines += [line for line in file if b" cron.scheduler: " in line]
    for block in read_log([io.BytesIO(b"".join(lines))]):
        for event, fields in block.events:
            if event == "quoted":  # it stands right after another line's free text
                event, fields = fields[-2:]
            if event == "delivery_failed":
                stamp, _, job_id, error = fields
                yield stamp, job_id, error
