"""Notice a log that grows while its runs can no longer be read."""

import itertools
import re

from ..scoring.events import Scanner
from ..scoring.run import Run
from ..scoring.shapes import STAMP
from ..scoring.tracker import Tracker
from .state import ProfileState

_HEADER = re.compile(rf"^{STAMP} ([A-Z]+) (?:\[([^\]\n]+)\] )?", re.MULTILINE)
_RUN_WORDS = re.compile(r"conversation turn:|Turn ended:|API call #")
_CHANGED = "Hermes may have changed its log format; check for a newer hermes-eval"
_QUIET = "only warnings are being logged, so runs cannot be scored; set logging.level to INFO in Hermes' config.yaml"
_STREAK = 5


def observe(run: Run, state: ProfileState) -> None:
    """Take a finished run into account."""
    if run.number > state.last_complete:  # a dead run is given out long after those that started later
        state.last_complete = run.number if run.complete else state.last_complete
        state.incomplete_streak = 0 if run.complete else state.incomplete_streak + 1
        state.last_run_unread = run.missed or not (run.started or run.replies or run.end_reason)


def _since_last_ending(tail: str) -> str:
    end = len(tail)
    while (end := tail.rfind("Turn ended: ", 0, end)) >= 0:
        start = tail.rfind("\n", 0, end) + 1
        line, _, rest = tail[start:].partition("\n")
        if any(event == "ending" for event, _ in Scanner().scan(line + "\n")):
            return rest
    return tail


def doubt(tail: str, tracker: Tracker, state: ProfileState) -> str | None:
    """Why the whole lines in `tail`, the end of the newest file, seem not to be understood."""
    recent = _since_last_ending(tail)
    headers = _HEADER.findall(recent)
    warnings = list(itertools.takewhile(lambda header: header[0] not in ("INFO", "DEBUG"), reversed(headers)))
    sessions = tracker.open_sessions()
    strange = [header for header in headers if header[1] and not sessions.get(header[1])]
    strange = [header for header in strange if header[1] in sessions or not tracker.has_ended(header[1])]
    all_warnings = len(warnings) == len(headers) and recent is tail
    if len(warnings) >= (5 if all_warnings else 15) or set(strange) & set(warnings):
        return _QUIET
    if state.last_run_unread or any(event == "miss" for event, _ in Scanner().scan(recent)):
        return _QUIET if all_warnings and headers else f"some of the latest run's lines were not understood: {_CHANGED}"
    if len(strange) >= 3:
        return f"sessions are at work, but none of their run lines is understood: {_CHANGED}"
    unheaded = _HEADER.split(recent)[-1].split("\n")[1 if headers else 0 : -1]
    plain = [line for line in unheaded if not line.startswith(" ")]
    if not any(line.startswith("Traceback") for line in plain):
        run_lines = sum(bool(_RUN_WORDS.search(line)) for line in plain)
        if run_lines >= 3 or len(plain) >= (20 if headers else 5):
            return f"the latest lines do not start as Hermes' records do: {_CHANGED}"
    if state.incomplete_streak >= _STREAK:
        return f"the last {state.incomplete_streak} runs lack their start or ending: they were killed, or {_CHANGED}"
    return None
