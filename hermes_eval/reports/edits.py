"""Find what differs between each run of a job and the one before it: prompts, skills, model and tools."""

import difflib
import functools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..hermes.database import UnreadableStore
from ..hermes.prompts import comparable, job_prompt
from ..hermes.sessions import openings_of
from ..store.hooks import requests_of
from ..store.run import StoredRun, number

Kind = Literal["system_prompt", "job_prompt", "skills", "model", "tools", "policy"]
_MASKED_EDIT = ("-<secret>", "+<secret>")  # all that differs is a key, or an id that looks like one


@dataclass(frozen=True)
class Edit:
    """One difference between two runs of a job that follow each other."""

    kind: Kind
    before: StoredRun
    after: StoredRun
    diff: tuple[str, ...]  # lines that start with `-` or `+`


def job_of(run: StoredRun) -> Hashable:
    """Return a key that the runs of one job on one host share, also after the job was renamed."""
    profile, agent_type = run.labels.job
    return profile, run.labels.job_id or agent_type, run.labels.host, run.labels.platform


def find_edits(home: Home, runs: list[StoredRun], notes: list[str]) -> list[Edit]:
    """Find the edits that these runs, in start order, show. Why a file could not be read is added to `notes`."""
    edits = _edits("model", ((run, run.labels.models[0]) for run in runs if run.labels.models))
    try:
        edits += _edits("tools", _tools_offered(home, runs))
    except OSError as error:
        notes.append(f"Changes of tools are not known: {error.filename}: {error.strerror}")
    for profile in sorted({run.labels.job[0] for run in runs}):
        try:
            edits += _prompt_edits(home, profile, [run for run in runs if run.labels.job[0] == profile])
        except UnreadableStore as error:
            notes.append(f"Changes of prompts and skills in profile {profile} are not known: {error}")
    return edits


def _tools_offered(home: Home, runs: list[StoredRun]) -> list[tuple[StoredRun, str]]:
    """Say how many tools each run's first request offered, where the hook saw it."""
    counts: dict[StoredRun, float | None] = {}
    for run, line in requests_of(home, runs):
        counts.setdefault(run, number(line.get("tool_count")))
    return [(run, f"{counts[run]:g} tools offered") for run in runs if counts.get(run) is not None]


def _prompt_edits(home: Home, profile: str, runs: list[StoredRun]) -> list[Edit]:
    # Compression writes the system prompt anew, and not quite the same. Like is compared with like.
    original, rewritten = _Latest("system_prompt"), _Latest("system_prompt")
    prompts, skills = _Latest("job_prompt"), _Latest("skills")
    for run, opening in openings_of(home, profile, runs):
        if opening.system_prompt and opening.compressed:
            rewritten.see(run, opening.system_prompt)
        elif opening.system_prompt:
            original.see(run, opening.system_prompt)
        if opening.first_message and run.cron:
            sent = job_prompt(opening.first_message)
            prompts.see(run, sent.prompt)
            skills.see(run, sent.skills)
    return original.edits + rewritten.edits + prompts.edits + skills.edits


def _edits(kind: Kind, values: Iterable[tuple[StoredRun, str]]) -> list[Edit]:
    latest = _Latest(kind)
    for run, value in values:
        latest.see(run, value)
    return latest.edits


class _Latest:
    """Remembers one text of each job's latest run, and notes an edit whenever the next run has another."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.edits: list[Edit] = []
        self._by_job: dict[Hashable, tuple[StoredRun, str]] = {}

    def see(self, run: StoredRun, new: str) -> None:
        job = job_of(run)
        before, old = self._by_job.get(job, (run, new))
        self._by_job[job] = run, new
        if old != new and self.kind == "system_prompt":
            old, new = comparable(old, new)
        if old != new and _diff(old, new):
            self.edits.append(Edit(self.kind, before, run, _diff(old, new)))


@functools.lru_cache(maxsize=64)
def _diff(old: str, new: str) -> tuple[str, ...]:
    """Return the masked lines that went and came. Empty lines and spaces at the end of a line do not count."""
    if _lines(old) == _lines(new):
        return ()
    diff = list(difflib.unified_diff(_lines(mask(old)), _lines(mask(new)), n=0, lineterm=""))
    lines = tuple(line for line in diff[2:] if not line.startswith("@@"))
    return lines or _MASKED_EDIT


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
