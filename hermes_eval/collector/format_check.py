"""Notice a log that grows while its runs can no longer be read."""

import re
from dataclasses import dataclass, field

from ..scoring.events import Scanner
from ..scoring.reader import Block
from ..scoring.run import Run
from ..scoring.shapes import NO_STAMP, STAMP
from ..scoring.tracker import Tracker

CHANGED = "Hermes may have changed its log format; check for a newer hermes-eval"
_QUIET = "only warnings are being logged, so runs cannot be scored; set logging.level to INFO in Hermes' config.yaml"

_HEADER = re.compile(rf"(?:{STAMP}|{NO_STAMP}) (?P<level>[A-Z]+) (?:\[(?P<tag>[^\]\n]+)\] )?")
_RUN_WORDS = re.compile(r"(?:conversation turn:|Turn ended:|API call #)(?!.{0,9}%[sd])")  # not Hermes' source code
_HEADLESS_LINE = re.compile(rf"\n(?!{STAMP} [A-Z]+ |{NO_STAMP})(.+)")
# A JSON object, or a time with a level after it.
_OTHER_RECORD = re.compile(r'\{".*\}\s*$|.{0,60}?\d\d:\d\d:\d\d.{0,60}?\b(?:debug|info|warn|error)', re.IGNORECASE)

# How much evidence makes a warning. A log that has shown no ordinary record yet needs only _FEW.
RUN_LINES = 3  # the fewest that a run has
_FEW = 5
_WARNINGS = 15
_LINES = 20
_INCOMPLETE_RUNS = 5
_TAGS_KEPT = 200


@dataclass
class Evidence:
    """The signs of a changed log format since the last `Turn ended` line that was understood."""

    misses: int = 0  # run lines that fit no shape
    run_lines: int = 0  # lines with the words of a run line, but without Hermes' header
    other_records: int = 0  # lines that look like the records of another format
    plain_lines: int = 0  # any lines without a header since the last record, up to its traceback
    in_traceback: bool = False
    tags: list[str] = field(default_factory=list)  # the sessions of the latest tagged records
    warnings: list[str] = field(default_factory=list)  # the same, or "", of the warnings since the last INFO line


@dataclass
class FormatCheck:
    """A watch on one profile's log format. A `warning` stays until a run's ending is understood again."""

    warning: str | None = None
    evidence: Evidence = field(default_factory=Evidence)
    saw_info: bool = False
    unread_run_lines: int = 0  # all that `Evidence.run_lines` has ever counted
    last_complete: int = 0  # the number of the latest complete run
    incomplete_streak: int = 0  # recorded runs since then
    last_run_unread: bool = False  # the latest one had lines that were not understood, or only warnings

    def see_block(self, block: Block) -> None:
        """Gather evidence from the next block of log lines."""
        names = [name for name, _ in block.events]
        before, after = _split_at_last_ending(block.text) if "ending" in names else ("", block.text)
        if before:
            self.warning, self.evidence, self.saw_info = None, Evidence(), True
            names = [name for name, _ in Scanner().scan(after)]
        self.evidence.misses += names.count("miss")
        for line in after.split("\n")[:-1]:
            self._see_line(line)
        self.unread_run_lines += sum(1 for line in _HEADLESS_LINE.findall("\n" + block.text) if _RUN_WORDS.search(line))

    def _see_line(self, line: str) -> None:
        evidence = self.evidence
        header = _HEADER.match(line)
        if header:
            evidence.plain_lines, evidence.in_traceback = 0, False
            if header["tag"]:
                evidence.tags.append(header["tag"])
                del evidence.tags[:-_TAGS_KEPT]
            if header["level"] in ("INFO", "DEBUG"):
                self.saw_info, evidence.warnings = True, []
            else:
                evidence.warnings.append(header["tag"] or "")
                del evidence.warnings[:-_WARNINGS]
            return
        if _RUN_WORDS.search(line):
            evidence.run_lines += 1
        if _OTHER_RECORD.match(line):
            evidence.other_records += 1
        if line.startswith("Traceback"):
            evidence.in_traceback = True
            evidence.plain_lines = 0  # they were the text of that error
        if line and not line.startswith(" ") and not evidence.in_traceback:
            evidence.plain_lines += 1

    def see_run(self, run: Run) -> None:
        """Gather evidence from a finished run: whether it was complete, and whether its lines were understood."""
        if run.number <= self.last_complete:  # a dead run is given out long after those that started later
            return
        if run.complete:
            self.last_complete, self.incomplete_streak = run.number, 0
        else:
            self.incomplete_streak += 1
        self.last_run_unread = run.missed or not (run.started or run.replies or run.end_reason)

    def conclude(self, tracker: Tracker) -> None:
        """Set `warning` if the log seems not to be understood. The tracker has been fed the same lines."""
        self.warning = self._why_not_understood(tracker) or self.warning

    def _why_not_understood(self, tracker: Tracker) -> str | None:
        evidence = self.evidence
        understood = tracker.open_sessions()
        strange = [tag for tag in evidence.tags if not understood.get(tag, tracker.has_ended(tag))]
        enough_warnings = _WARNINGS if self.saw_info else _FEW
        if len(evidence.warnings) >= enough_warnings or set(strange) & set(evidence.warnings):
            return _QUIET
        if self.last_run_unread or evidence.misses:
            if evidence.warnings and not self.saw_info:
                return _QUIET
            return f"some of the latest run's lines were not understood: {CHANGED}"
        if len(strange) >= RUN_LINES:
            return f"sessions are at work, but none of their run lines is understood: {CHANGED}"
        enough_lines = _LINES if self.saw_info or evidence.warnings else _FEW
        if evidence.run_lines >= RUN_LINES or max(evidence.other_records, evidence.plain_lines) >= enough_lines:
            return f"the latest lines do not start as Hermes' records do: {CHANGED}"
        if self.incomplete_streak >= _INCOMPLETE_RUNS:
            return f"the last {self.incomplete_streak} runs lack their start or ending: they were killed, or {CHANGED}"
        return None


def _split_at_last_ending(text: str) -> tuple[str, str]:
    """Split a text after the last `Turn ended` line that is understood. The first part may be empty."""
    end = len(text)
    while (end := text.rfind("Turn ended: ", 0, end)) >= 0:
        line_start, line_end = text.rfind("\n", 0, end) + 1, text.index("\n", end) + 1
        if any(name == "ending" for name, _ in Scanner().scan(text[line_start:line_end])):
            return text[:line_end], text[line_end:]
    return "", text
