"""Turn the last runs of a job into recordings that can be played again."""

import sqlite3
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask
from hermes_tool_policy.engine.runs import read_cron_jobs

from .. import words
from ..config import load_config
from ..grading import reading
from ..grading.attempt import AttemptTranscript, Outline, outline_of
from ..grading.findings import FEWEST_GOOD_RUNS
from ..grading.grade import HISTORY_LENGTH, grade_attempt
from ..hermes.calls import leading_json
from ..hermes.cron import CronJob
from ..hermes.database import read_database
from ..hermes.kanban import board_files
from ..hermes.prompts import job_prompt, job_request
from ..hermes.transcript import Transcript, read_transcript
from ..scoring.settings import Expect
from ..status.attempts import has_run
from ..status.job import Job
from ..status.schedules import firings_per_week
from ..store.run import ENDED_BADLY, StoredRun, mapping, text, texts
from ..store.times import DAY
from ..trials.credentials import read_config
from ..trials.recording import tape_of
from ..trials.tape import Tape
from ..trials.trace import Json

# What a trial's job keeps. Everything else may run a script, fetch a page or deliver a message.
_JOB_KEYS = ("id", "name", "skill", "skills", "enabled_toolsets", "workdir", "schedule", "reasoning_effort")
_CLOSING_TOOLS = ("kanban_complete", "kanban_request_review")


@dataclass(frozen=True)
class Recording:
    """One real run, ready to be played."""

    run: StoredRun
    tape: Tape
    attempt: AttemptTranscript  # what it did and said then
    previous: Outline | None  # of the answer that was delivered before it
    data_before: str = ""  # what the scheduler put around the prompt, such as the script's output
    data_after: str = ""


@dataclass
class RecordedJob:
    """The job that is rehearsed, as it is today, with its recordings."""

    name: str
    profile: str
    agent_type: str
    expect: Expect
    cron: Json | None = None  # for a cron job: what Hermes' scheduler is given
    card: Json | None = None  # for a card: its title, body and skills
    model: str | None = None  # these three only where the job has its own
    provider: str | None = None
    base_url: str | None = None
    recordings: list[Recording] = field(default_factory=list)
    left_out: list[dict[str, str | None]] = field(default_factory=list)  # each run's id, and why
    good: list[Outline] = field(default_factory=list)  # of its latest good runs, which say what is usual
    runs_per_week: float | None = None

    def attempt_in(self, transcript: Transcript) -> AttemptTranscript:
        """Describe a run of this job for grading."""
        if not self.card:
            return reading.cron_attempt([transcript])
        closing = [call for call in transcript.calls if call.tool in _CLOSING_TOOLS and call.ok]
        summary = ""
        if closing:
            summary = text(closing[-1].arguments.get("summary")) or text(closing[-1].arguments.get("result")) or ""
        task = f"{self.card['title']}\n\n{self.card['body']}"
        return reading.card_attempt([transcript], task, summary, closed_as_done=bool(closing))


def load(home: Home, job: Job, last: int) -> RecordedJob:
    """Describe a job, and record its last runs. Raises Error if none can be played.

    A card seldom has several runs, so its runs are repeated until there are `last` recordings.
    """
    runs = [attempt for attempt in job.attempts if has_run(attempt)]
    if job.cron and job.cron.script_only:
        raise Error(f"{job.name} only runs a script, so there is no model to rehearse")
    if not runs:
        raise Error(f"{job.card_id or job.name} has no run of a model yet")
    expect = load_config(home).settings.rule_for(job.agent_type).expect
    recorded = RecordedJob(job.name, runs[-1].labels.job[0], job.agent_type, expect)
    if job.card_id:
        _describe_card(recorded, home, job.card_id)
    else:
        _describe_cron_job(recorded, home, job.job_id)
        recorded.runs_per_week = _runs_per_week(runs, job.cron)
    previous = None
    for run in runs[-max(last + 1, HISTORY_LENGTH) :]:
        is_wanted = run in runs[-last:]
        transcript = read_transcript(home, run)
        gap = _gap_in(transcript, run)
        if gap:
            if is_wanted:
                recorded.left_out.append({"run_id": run.run_id, "why": gap})
            continue
        attempt = recorded.attempt_in(transcript)
        if is_wanted:
            recorded.recordings.append(_recording(home, recorded, run, transcript, previous))
        grade = grade_attempt(attempt, recorded.expect, recorded.good, previous)
        outline = outline_of(attempt)
        is_left_open = bool(recorded.card) and not attempt.closed_as_done
        if run.labels.result != ENDED_BADLY and not is_left_open and not grade.findings_under(recorded.expect):
            recorded.good.append(outline)
        if attempt.answer and attempt.silenced_text is None:
            previous = outline
    if not recorded.recordings:
        raise Error(f"no run of {recorded.name} has a whole transcript: {recorded.left_out[-1]['why']}")
    if recorded.card:
        recorded.recordings = (recorded.recordings * last)[:last]
        recorded.good *= (
            FEWEST_GOOD_RUNS  # the same card again needs the same work, so one good run tells what is usual
        )
    return recorded


def _gap_in(transcript: Transcript, run: StoredRun) -> str | None:
    """Say why a transcript is not whole, or return None if it is."""
    if transcript.missing:
        return transcript.missing
    if not transcript.prompt:
        return "Hermes did not store its prompt"
    if any(call.status == "no_result" for call in transcript.calls):
        return "it ended in the middle of a tool call"
    if any(call.status == "unknown" for call in transcript.calls):
        return "Hermes kept only the start of a long result"
    if not transcript.calls and run.metric("tool_calls"):
        return "the log shows tool calls that the transcript lacks"
    if not transcript.calls and transcript.answer is None:
        return "it ended before the model replied"
    return None


def _recording(
    home: Home, recorded: RecordedJob, run: StoredRun, transcript: Transcript, previous: Outline | None
) -> Recording:
    recording = Recording(run, tape_of(home, run, transcript), recorded.attempt_in(transcript), previous)
    if not recorded.cron:
        return recording
    if recorded.cron.get("workdir"):
        recording = replace(recording, tape=replace(recording.tape, cwd=recorded.cron["workdir"]))
    request = job_request(transcript.prompt or "")[0].lstrip("\n")
    prompt = recorded.cron["prompt"].strip()
    if not prompt or prompt not in request or not request.startswith(("## ", prompt)):  # it was edited since
        prompt = job_prompt(transcript.prompt or "").prompt.strip()
    if not prompt:
        return replace(recording, data_before=request)
    before, _, after = request.rpartition(prompt)
    if not after.lstrip().startswith("## "):  # the end of an earlier, longer prompt
        after = ""
    return replace(recording, data_before=before, data_after=after)


def _describe_cron_job(recorded: RecordedJob, home: Home, job_id: str | None) -> None:
    folder = home.profile_dir(recorded.profile)
    entry = _job_entry(folder, job_id)
    if not entry:
        raise Error(f"{recorded.name} is not in {folder / 'cron' / 'jobs.json'} any more, so it cannot be rehearsed")
    recorded.name = mask(str(entry.get("name") or entry["id"]))
    recorded.cron = {key: entry[key] for key in _JOB_KEYS if entry.get(key)}
    recorded.cron |= {"prompt": mask(str(entry.get("prompt") or "")), "deliver": "local", "enabled": True}
    for_all_jobs = mapping(read_config(folder).get("cron"))  # after Hermes 0.19
    recorded.model = text(entry.get("model")) or text(for_all_jobs.get("model"))
    recorded.provider = text(entry.get("provider")) or text(for_all_jobs.get("model_provider"))
    recorded.base_url = text(entry.get("base_url"))


def _job_entry(folder: Path, job_id: str | None) -> Json | None:
    try:
        entries = read_cron_jobs(str(folder))
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {folder / 'cron' / 'jobs.json'}: {error}") from None
    return next((entry for entry in entries if entry.get("id") == job_id), None)


def _runs_per_week(runs: list[StoredRun], entry: CronJob | None) -> float | None:
    """Count the job's runs in a week: those of up to four past weeks, or for a newer job those that are scheduled."""
    times = [run.at for run in runs if run.at]
    if times and times[-1] - times[0] >= 7 * DAY:
        span = min(times[-1] - times[0], 28 * DAY)
        return sum(at > times[-1] - span for at in times) * 7 * DAY / span
    if not entry or entry.has_script:  # a script may skip the model
        return None
    return firings_per_week(entry)


def _describe_card(recorded: RecordedJob, home: Home, card_id: str) -> None:
    def read(connection: sqlite3.Connection) -> list[Json]:
        return [dict(row) for row in connection.execute("SELECT * FROM tasks WHERE id = ?", [card_id])]

    for path in board_files(home.root).values():
        rows = read_database(path, read) if path.exists() else []
        for row in rows:
            title, body = mask(str(row["title"])), mask(str(row.get("body") or ""))
            recorded.card = {"title": title, "body": body, "skills": texts(leading_json(row.get("skills"))[0])}
            recorded.name = words.card_name(card_id, title)
            recorded.model, recorded.provider = text(row.get("model_override")), text(row.get("provider_override"))
            return
    raise Error(f"no board has the card {card_id} any more, so its title and body are not known")
