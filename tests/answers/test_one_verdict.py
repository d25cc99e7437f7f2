"""Every command, page and export gives one verdict on each job and run of the same generated homes.

The true verdicts come from the story that a home was made from, not from any of the answers.
"""

import csv
import io
import random
import re
import shlex
import shutil
import time
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.support.story import Story

from .stores import DAY, HOUR, Operator
from .test_exports import samples, value

HOMES = 3
DONE = ("good", "tool error")
NAME = re.compile(r"job\d\dx")  # of a job, or the title of a card; a renamed job was called something else


@dataclass
class Job:
    """A job or card, and how each attempt at it went, oldest first."""

    about: str
    attempts: list[str]
    kind: str = "agent"  # or script, or card
    every_s: int = 5 * HOUR
    last_ago_s: int = HOUR
    is_paused: bool = False
    is_renamed: bool = False  # before its last attempt
    is_late: bool = False  # its last attempt came after the last pass of the collector
    number: int = 0
    sessions: dict[str, str] = field(default_factory=dict)  # how each collected run went

    @property
    def name(self):
        return f"job{self.number:02}x"

    @property
    def id(self):
        return f"t_{self.number:08x}" if self.kind == "card" else f"{self.number:012x}"

    def ages(self):
        return [self.last_ago_s + number * self.every_s for number in reversed(range(len(self.attempts)))]

    def failures(self):
        return sum(how not in (*DONE, "blocked") for how in self.attempts)

    def is_done(self):
        return self.attempts[-1] in DONE

    def problem(self):
        """Return ongoing, over, or None if the job is no problem."""
        if self.is_paused:
            return None
        if not self.is_done():
            return "ongoing"
        if any(how not in DONE and age < DAY for how, age in zip(self.attempts, self.ages(), strict=True)):
            return "over"
        return None


def known_cases():
    weekly = {"every_s": 7 * DAY, "last_ago_s": 30 * HOUR}
    return [
        Job("all is well", ["good", "good"]),
        Job("the agent got past a tool error", ["good", "tool error"]),
        Job("the provider was down", ["good", "outage"]),
        Job("only Hermes' stores show the failure", ["good", "failed"]),
        Job("the answer was not delivered", ["good", "lost"]),
        Job("only the decision log shows the failure", ["good", "denied"]),
        Job("only the transcript shows the failure", ["good", "markup"]),
        Job("a script failed three times", ["failed", "failed", "failed"], "script"),
        Job("a script failed days ago", ["failed", "good", "good"], "script", every_s=2 * DAY),
        Job("it failed today and is well again", ["good", "failed", "good"]),
        Job("a weekly job failed 30 hours ago", ["good", "outage"], **weekly),
        Job("a weekly script failed 30 hours ago", ["good", "failed"], "script", **weekly),
        Job("it was paused after it failed", ["good", "outage"], is_paused=True),
        Job("it was renamed and failed", ["good", "good", "outage"], is_renamed=True),
        Job("it failed under its old name", ["good", "outage", "good"], is_renamed=True),
        Job("it failed since the last pass", ["good", "outage"], last_ago_s=200, is_late=True),
        Job("it sent markup since the last pass", ["good", "markup"], last_ago_s=300, is_late=True),
        Job("a card is done", ["good"], "card"),
        Job("a card is done despite a tool error", ["tool error"], "card"),
        Job("a card is blocked", ["blocked"], "card"),
        Job("a card was left open", ["left open"], "card"),
    ]


def jobs_of_home(seed):
    """Deal the known cases out among the homes, and add three jobs with a random past."""
    rng = random.Random(seed)
    jobs = known_cases()[seed::HOMES]
    for _ in range(3):
        attempts = rng.choices(["good", "tool error", "outage", "failed", "denied"], [5, 1, 1, 1, 1], k=4)
        jobs.append(Job(f"random: {attempts}", attempts, every_s=rng.choice([5, 17, 50]) * HOUR))
    for number, job in enumerate(jobs, 1):
        job.number = number
    return jobs


def play(me, jobs):
    """Write the home and collect it. Every second job is in another profile."""
    now = time.time()
    stories = [Story(me.home), Story(me.home, "ops")]
    for job in jobs:
        story = stories[job.number % 2]
        starts = [now - age - (0 if job.is_late else 100 * job.number) for age in job.ages()]
        if job.kind == "card":
            job.sessions[story.card(job.id, job.name, starts[0], job.attempts[0])] = job.attempts[0]
            continue
        add = story.script if job.kind == "script" else story.job
        add(job.id, f"old{job.number}" if job.is_renamed else job.name, starts[0] - job.every_s, job.every_s)
        for at, how in zip(starts, job.attempts, strict=True):
            is_last = at == starts[-1]
            if is_last:
                story.cron.change(job.id, name=job.name)
            session = story.fire(job.id, at, how)
            if session and not (is_last and job.is_late):
                job.sessions[session] = how
        if job.is_paused:
            story.cron.change(job.id, state="paused", enabled=False)
    for story in stories:
        story.write_log(until=now - 600)
    me.run("collect", "--tz", "UTC")
    for story in stories:
        story.write_log()
    return stories


def prune(stories):
    """Take away what Hermes and the logs forget in time: firings, transcripts and decisions."""
    for story in stories:
        with story.cron.executions.open() as database:
            database.execute("DELETE FROM executions")
        with story.state.open() as database:
            database.executescript("DELETE FROM messages; DELETE FROM sessions")
        (story.folder / "tool-policy" / "decisions.jsonl").unlink(missing_ok=True)


def delete_index(me):
    (me.home / "eval" / "index.db").unlink()
    for path in (me.home / "eval").glob("index.db*"):
        path.unlink()


def assert_same(what, found, expected, jobs):
    """Compare two mappings by job, and name the stories of the jobs that differ."""
    about = {job.name: job.about for job in jobs}
    wrong = {
        about.get(name, name): {"says": found.get(name), "true": expected.get(name)}
        for name in found.keys() | expected.keys()
        if found.get(name) != expected.get(name)
    }
    assert not wrong, f"{what}: {wrong}"


def assert_one_verdict_on_jobs(me, jobs):
    names = {job.id: job.name for job in jobs}
    active = [job for job in jobs if not job.is_paused]
    done = {job.name: job.is_done() for job in active}
    problems = {job.name: job.problem() for job in jobs if job.problem()}
    ongoing = {name: True for name, state in problems.items() if state == "ongoing"}
    code = int(bool(problems))

    listed = me.json("jobs", "--since", "30d")
    rows = listed["jobs"] + listed["cards"]
    assert Counter(row["name"] for row in rows) == Counter(names.values())
    assert_same("jobs", {row["name"]: row["ok"] for row in rows if row["name"] in done}, done, jobs)
    report = me.json("report")
    not_ok = {row["name"]: True for row in report["jobs"] + report["cards"] if not row["ok"] and row["name"] in done}
    assert_same("report", not_ok, ongoing, jobs)

    checked = me.json("check", code=None)["problems"]
    found = {}
    for problem in checked:
        name = names.get(problem["job_id"] or problem["card_id"], problem["name"])
        assert name not in found, "a job has one problem at most"
        found[name] = "ongoing" if problem["ongoing"] else "over"
    assert_same("check --json", found, problems, jobs)

    all_named = dict.fromkeys(problems, True)
    assert_same("check", named_in(me.text("check", code=code)), all_named, jobs)
    status = named_in(me.text("status", code=code))
    assert_same("status", {name: name in status for name in problems}, all_named, jobs)
    page = me.text("panel", "--out", "-")
    first_screen = "".join(re.findall(r'(?s)<ul class="problems">.*?</ul>', page)[:1])
    assert_same("panel", named_in(first_screen), all_named, jobs)
    assert ("All jobs are well" in page) == (not problems)

    metrics = samples(me.text("export", "prometheus"))
    for job in active:
        if job.kind == "card":
            assert value(metrics, "card_not_done", card_id=job.id) == [1] * (not job.is_done()), job.about
        else:
            assert value(metrics, "job_ok", job_id=job.id) == [job.is_done()], job.about
    assert sum(value(metrics, "problems")) == len(problems)

    # These two remember what they tell, and grade first, so they get a copy.
    copy = Operator(me.home.with_name("copy"))
    shutil.rmtree(copy.home, ignore_errors=True)
    shutil.copytree(me.home, copy.home)
    phone = copy.home / "phone"
    phone.touch()
    copy.run("notify", "--command", shlex.join(["tee", "-a", str(phone)]))
    assert_same("notify", named_in(phone.read_text()), all_named, jobs)
    assert_same("check --once", named_in(copy.text("check", "--once", code=code)), all_named, jobs)


def named_in(text):
    return dict.fromkeys(NAME.findall(text), True)


def assert_one_verdict_on_runs(me, jobs):
    runs = {run["session_id"]: run for run in me.json("runs", "-n", 0)}
    failed = {run["session_id"] for run in me.json("runs", "-n", 0, "--failed")}
    table = {row["session_id"]: row for row in csv.DictReader(io.StringIO(me.text("export", "csv")))}
    for job in jobs:
        for session, how in job.sessions.items():
            result = {"good": "ok", "blocked": "ok", "tool error": "tool_errors"}.get(how, "ended_badly")
            verdicts = {
                "runs": runs[session]["failed"],
                "runs --failed": session in failed,
                "csv": table[session]["failed"] == "true",
            }
            assert verdicts == dict.fromkeys(verdicts, result != "ok"), job.about
            assert table[session]["result"] == result, job.about
            if how != "good" or job.is_renamed:
                assert_shown_as(me, runs[session]["run_id"], result, job)


def assert_shown_as(me, run_id, result, job):
    assert me.json("show", run_id)["result"] == result, job.about
    printed = " ".join(me.text("transcript", run_id, code=None).split())
    if printed:  # nothing is once Hermes has pruned the transcript
        said = re.search(r"\d\d:\d\d: (ok|ended badly|finished with tool errors)", printed)[1]
        assert said.endswith(result.replace("_", " ")), job.about


def assert_one_count_of_failures(me, jobs):
    cron_jobs = [job for job in jobs if job.kind != "card"]
    names = {job.id: job.name for job in cron_jobs}
    failures = {job.name: job.failures() for job in cron_jobs if job.failures()}

    listed = me.json("jobs", "--since", "30d")["jobs"]
    assert_same("jobs", {row["name"]: row["failed_attempts"] or None for row in listed}, failures, jobs)
    report = me.json("report")
    assert_same("report", {row["name"]: row["failed_attempts"] or None for row in report["jobs"]}, failures, jobs)
    in_modes = Counter()
    for mode in me.json("failures")["modes"]:
        for place in mode["where"]:
            if mode["kind"] == "ended_badly" and place["job_id"]:
                in_modes[names[place["job_id"]]] += place["count"]
    assert_same("failures", in_modes, failures, jobs)

    metrics = samples(me.text("export", "prometheus"))
    for job in cron_jobs:
        if job.sessions and not job.is_late:
            [row] = [row for row in report["agent_types"] if row["job_id"] == job.id]
            assert (row["agent_type"], row["runs"]) == (f"cron:{job.name}", len(job.attempts)), job.about
            assert row["ended_badly"] == job.failures(), job.about
            labels = {"agent_type": row["agent_type"]}
            assert sum(value(metrics, "runs_total", **labels)) == row["runs"], job.about
            assert value(metrics, "runs_total", result="ended_badly", **labels) == [job.failures()], job.about
    assert [sample for sample in metrics if sample.labels.get("agent_type", "").startswith("cron:old")] == []


@pytest.mark.parametrize("stage", ["before grade", "after grade", "after pruning", "without the index"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, HOMES))])
def test_all_answers_agree_with_what_happened(me, seed, stage):
    jobs = jobs_of_home(seed)
    stories = play(me, jobs)
    if stage in ("after pruning", "without the index"):
        me.run("collect", "--tz", "UTC")  # long before Hermes forgets the late runs
    if stage != "before grade":
        me.run("grade")
    if stage in ("after pruning", "without the index"):
        prune(stories)
    if stage == "without the index":
        delete_index(me)
    assert_one_verdict_on_jobs(me, jobs)
    assert_one_verdict_on_runs(me, jobs)
    assert_one_count_of_failures(me, jobs)


def test_all_answers_are_calm_when_nothing_needs_a_person(me):
    jobs = [job for job in known_cases() if job.problem() is None]
    for number, job in enumerate(jobs, 1):
        job.number = number
    play(me, jobs)
    assert_one_verdict_on_jobs(me, jobs)


@pytest.mark.parametrize("days", [1.25, 6])
@pytest.mark.parametrize("stores", ["read", "turned off", "absent"])
def test_an_old_failure_is_a_problem_in_every_answer(me, stores, days):
    jobs = [Job("a weekly job failed", ["good", "outage"], every_s=7 * DAY, last_ago_s=days * DAY, number=2)]
    for story in play(me, jobs):
        if stores == "absent":
            shutil.rmtree(story.cron.folder)
    if stores == "turned off":
        me.configure("hermes_stores: false")
    assert_one_verdict_on_jobs(me, jobs)
    assert_one_verdict_on_runs(me, jobs)
