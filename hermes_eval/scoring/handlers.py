"""What each event does to the runs: `on_NAME` takes the fields of the event NAME of shapes.py."""

import re

from . import owners
from .clock import Clock, seconds
from .events import DISORDER_S
from .masking import provider_signature, signature
from .open_runs import MAX_RIVALS, NO_SESSION, OpenRuns
from .owners import Call, Job
from .run import Run, ToolError, masked, tool_error
from .settings import Settings
from .shapes import DEFAULT_TURN_LIMIT, EARLY_LOGGERS, OUTCOMES, REVIEW_PROMPT, REVIEW_THREAD, REVIEW_TURN_LIMIT

_FATAL = "fatal"  # the summary of an ending that is no `Turn ended` line
_LONG_CALL_S = 30
_QUOTED = re.compile(r"""(['"])((?:\\.|(?!\1)[^\\])*)""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\'nrt])")


def _unquote(quoted_prompt: str) -> str | None:
    """The text of a Python string literal, whose end may be cut off."""
    found = _QUOTED.match(quoted_prompt)
    if not found:
        return None
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), found[2])


class Handlers:
    """Each handler gets the line's stamp, its session tag or None, and then the groups of its shape."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None, keep_steps: bool) -> None:
        self.settings = settings
        self.clock = clock
        self.profile = profile
        self.keep_steps = keep_steps
        self.runs = OpenRuns()
        self.speaker = 0  # the number of the run that last started or got a reply
        self.stray_notes: list[str] = []  # for the next run, since none was open

    # From a line to its run

    def _open(self, session: str | None, stamp: str) -> Run:
        run = self.runs.open(session, stamp, self.keep_steps)
        while self.stray_notes:
            run.note(self.stray_notes.pop(0))
        return run

    def _identify(self, run: Run, quoted_prompt: str = "") -> None:
        """Give a run its kind, job and agent type."""
        run.classify(quoted_prompt)
        if run.job_id and run.session:
            self.runs.jobs.turn_began(run.job_id, run)
        if self.settings.agent_types:
            run.apply_rules(self.settings, self.profile, _unquote(quoted_prompt))

    def _without_start(self, session: str | None, stamp: str) -> list[Run]:
        """The run for a line of a session that has no open one; none if the line is a copy from a closed run."""
        ending = self.runs.endings.get(session or NO_SESSION)
        if stamp and ending and stamp <= ending[0]:
            return []
        if session and NO_SESSION in self.runs.by_session:
            run = self.runs.by_session[NO_SESSION][-1]
            self.runs.add_session(run, session)
        else:
            run = self._open(session, stamp)
        self._identify(run)
        return [run]

    def _candidates(self, stamp: str, tag: str | None, duration: str = "0") -> list[Run]:
        """The runs that could own a line about a call that took so long."""
        if tag:
            return self.runs.by_session.get(tag) or self._without_start(tag, stamp)
        awake = self.runs.nearest(seconds(stamp) - float(duration))
        return awake or self.runs.by_session.get(NO_SESSION) or self._without_start(None, stamp)

    def _owner(self, stamp: str, tag: str | None, duration: str = "0") -> Run | None:
        """The run of a line about a call that took so long; None if the line is a copy."""
        runs = self._candidates(stamp, tag, duration)
        if not runs:
            return None
        if len(runs) == 1:
            return self._heard(runs[0], stamp)
        return self._heard(owners.of_call(runs, stamp, duration, self.speaker), stamp)

    def _heard(self, run: Run, stamp: str) -> Run:
        run.seen_at(stamp)
        if run.state != "active":
            self.runs.change(run, "heard")
        return run

    def _has_open_run(self, tag: str | None) -> bool:
        return tag in self.runs.by_session if tag else bool(self.runs.awake)

    # The turn

    def on_start(
        self, stamp: str, tag: str | None, session: str, model: str, provider: str,
        platform: str, history: str, rest: str, logger: str,
    ) -> None:  # fmt: skip
        """A turn begins. Unless it is a review, the earlier turns of its session are over."""
        prompt = rest.partition(" msg=")[2]
        review = prompt.startswith(REVIEW_PROMPT, 1) or prompt.endswith(" origin=background_review")
        identity = f"{history} review" if review else history
        for other in list(self.runs.by_session.get(session, ())):
            if other.first == stamp and other.identity == identity and other.started:
                if not (other.replies or other.tools or other.totals["api_errors"]):
                    other.add_copy()
                    return
                if stamp:  # the same stretch of log once more: count it anew
                    self.runs.close(other, discard=True)
        run = self._open(session, stamp)
        run.begin(identity, platform, provider)
        run.use_model(model)
        self.speaker = run.number
        if review:
            run.set_kind("review")
        else:
            for other in self.runs.by_session.get(session, ()):
                if other is not run and other.kind != "review":
                    self.runs.change(other, "superseded")
        self._identify(run, prompt)
        if not run.kind and history == "0" and logger in EARLY_LOGGERS:
            self.runs.find_possible_parents(run)
        if run.possible_parents or run.kind == "subagent":
            self.runs.find_waiters(run)
        run.trace(stamp, "start", model)

    def on_ending(
        self, stamp: str, tag: str | None, reason: str, model: str, calls: str, limit: str, session: str, rest: str
    ) -> None:
        """`Turn ended`."""
        summary = f"{masked(reason)[:40]} {calls}/{limit}"
        runs = self.runs.by_session.get(session)
        if tag and not runs:
            runs = self.runs.by_session.get(tag)
        if session in self.runs.endings:
            ended_at, last_summary = self.runs.endings[session]
            if ended_at == stamp and last_summary == summary and (stamp or not runs):
                return  # a copy
            if not runs and last_summary == _FATAL and seconds(stamp) - seconds(ended_at) < DISORDER_S:
                return  # the error before it was the ending
        runs = runs or self._without_start(tag or session or None, stamp)
        if not runs:
            return
        from_review = "origin=background_review" in rest
        run = runs[0] if len(runs) == 1 else owners.of_ending(runs, reason, int(calls), limit, from_review)
        if not run.started and (from_review or limit == REVIEW_TURN_LIMIT):
            run.set_kind("review")
        if tag and not tag.startswith(session):
            self.runs.add_session(run, session)
        if run.possible_parents and limit == DEFAULT_TURN_LIMIT:  # a subagent has a lower one
            self.runs.clear_parents(run)
        if run in self.runs.held.by_owner:
            answered = reason.startswith("text_response") and run.replies >= int(calls)
            self.runs.held.step_done(run, used_tools=not answered)
        run.use_model(model)
        run.set_ending(stamp, OUTCOMES.get(reason.partition("(")[0], "error"), reason, int(calls))
        run.trace(stamp, "end", reason)
        self.runs.close(run, summary)

    def on_fatal(self, stamp: str, tag: str | None, text: str) -> None:
        """An error that ends the turn without a `Turn ended` line."""
        if self.runs.endings.get(tag or NO_SESSION) == (stamp, _FATAL) and (stamp or not self._has_open_run(tag)):
            return  # a copy
        runs = self._candidates(stamp, tag)
        if not runs:
            return
        run = owners.of_fatal_error(runs, self.speaker)
        if text.startswith("Invalid API response"):  # the last attempt has no line of its own
            run.measure("api_errors", 1)
        self._end_in_error(run, stamp, "ending", provider_signature(text))
        self.runs.endings[tag or NO_SESSION] = (stamp, _FATAL)

    def _end_in_error(self, run: Run, stamp: str, source: str, error: str) -> None:
        run.add_error(source, None, error)
        run.set_ending(stamp, "error")
        run.trace(stamp, "end", error)
        self.runs.close(run, _FATAL)

    def on_goodbye(self, stamp: str, tag: str | None, session: str) -> None:
        """The session's process exits."""
        for run in self.runs.by_session.get(session, ()):
            if run.kind == "kanban" and not run.dead:  # a worker exits as soon as its turn is over
                run.seen_at(stamp)
            self.runs.exited(run)

    def on_compressing(self, stamp: str, tag: str | None, session: str, messages: str) -> None:
        """A compression begins. Its count of messages pairs it with its end."""
        if session in self.runs.by_session and (run := self._owner(stamp, session)):
            run.set_compressing(messages)

    def on_compressed(self, stamp: str, tag: str | None, session: str, messages: str) -> None:
        """A compression is done, and may have given the session another id."""
        known = self.runs.by_session.get(tag) or self.runs.by_session.get(session, [])
        busy = [run for run in known or self.runs.awake.values() if run.compressing == messages]
        owners.note_overlap(busy)
        if busy or known:
            run = self._heard(min(busy or known[-1:], key=lambda run: run.last), stamp)
            run.set_compressing(None)
            self.runs.add_session(run, session)
            run.trace(stamp, "note", "context compressed")

    # Requests to the model

    def on_reply(
        self, stamp: str, tag: str | None, call: str, model: str, provider: str,
        tokens_in: str, tokens_out: str, latency: str, cached: str | None,
    ) -> None:  # fmt: skip
        """`API call #N`."""
        runs = self.runs.by_session.get(tag) or self._candidates(stamp, tag, latency)
        if not runs:
            return
        number = int(call)
        run = runs[0] if len(runs) == 1 else owners.of_reply(runs, stamp, number, latency, self.speaker)
        if run.call_number == number and run.step_start == stamp and run.replies:
            run.add_copy()
            return
        if run in self.runs.held.by_owner:
            self.runs.held.step_done(run, seconds(stamp) - float(latency) if stamp else None)
        run.add_reply(stamp, number, model, provider, float(latency))
        run.add_usage(tokens_in, tokens_out, cached)
        if run.state != "active":
            self.runs.change(run, "heard")
        self.runs.acted.add(run)
        self.speaker = run.number
        if self.keep_steps:
            run.trace_reply(stamp, model, provider, latency, tokens_in, tokens_out, cached)
        if self.runs.undecided:
            self.runs.release_children(run)

    def on_api_error(
        self, stamp: str, tag: str | None, attempt: str, thread: str | None, model: str | None, text: str
    ) -> None:
        """An attempt failed."""
        line = f"{stamp} {attempt} {thread} {model and masked(model)}"
        runs = self._candidates(stamp, tag)
        if not runs or any(run.last_failure == line for run in runs):
            return  # a copy
        if thread:
            runs = [run for run in runs if (run.kind == "review") == thread.startswith(REVIEW_THREAD)] or runs
        run = self._heard(owners.of_call(runs, stamp, "0", self.speaker), stamp)
        error = provider_signature(text)
        run.add_failed_request(line, model, error)
        run.trace(stamp, "api_error", model or "", detail=error)

    def on_fallback(self, stamp: str, tag: str | None, model: str) -> None:
        """Hermes goes on with another model."""
        if self._has_open_run(tag) and (run := self._owner(stamp, tag)):
            run.use_model(model)
            run.trace(stamp, "note", f"fallback to {model}")

    # Tool calls: sequential ones carry their session's tag, parallel ones do not

    def on_tool(self, stamp: str, tag: str | None, name: str, duration: str, size: str) -> None:
        """A call succeeded. A tag of a session that has ended is that of a reused thread, and says nothing."""
        runs = self.runs
        if not tag or (tag not in runs.by_session and tag in runs.endings and runs.awake):
            self._parallel_call(stamp, name, duration, size, None)
        elif run := self._owner(stamp, tag, duration):
            self._sequential_call(run, stamp, name, duration)
            run.add_tool(stamp, name, duration, size)

    def on_tool_error(self, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
        """`Tool … returned error`: a sequential call failed, or a parallel one's failure is told again."""
        run = self._owner(stamp, tag, duration)
        if not run:
            return
        if self.runs.held.calls and self.runs.held.drop_repeated(run, name, duration):
            run.mark_parallel()
        else:
            self._sequential_call(run, stamp, name, duration)
        run.add_tool_error(stamp, name, duration, tool_error(preview))

    def on_tool_failed(self, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
        """`tool … failed`, which counts only if no `returned error` line repeats it."""
        if tag in self.runs.by_session and (run := self._owner(stamp, tag, duration)):
            self.runs.held.hold(Call(stamp, name, duration, "0", tool_error(preview), [run]))
        else:
            self._parallel_call(stamp, name, duration, "0", tool_error(preview))

    def on_tool_stopped(self, stamp: str, tag: str | None, name: str, how: str) -> None:
        """A call was cancelled, abandoned or timed out."""
        self.on_tool_failed(stamp, tag, name, "0", how)

    def on_batch_timeout(self, stamp: str, tag: str | None, duration: str, names: str) -> None:
        """Hermes stops waiting for these parallel calls."""
        if run := self._owner(stamp, tag, duration):
            for name in names.split(", "):
                run.add_tool_error(stamp, name.strip(), duration, tool_error("timed out"))
                run.mark_timed_out(name.strip())

    def _sequential_call(self, run: Run, stamp: str, name: str, duration: str) -> None:
        run.mark_sequential(stamp, duration)
        self.runs.acted.add(run)
        if run in self.runs.held.by_owner:
            self.runs.held.sequential_call_done(run, stamp, duration)
        if name == "delegate_task":
            self.runs.delegated(run, seconds(stamp) - float(duration))

    def _parallel_call(self, stamp: str, name: str, duration: str, size: str, error: ToolError | None) -> None:
        began = seconds(stamp) - float(duration)
        runs = self.runs.nearest(began)
        if not self.runs.count:  # the slice begins inside a batch
            runs = self._without_start(None, stamp)
        if not runs:
            return
        if len(runs) > 1 and stamp:
            runs = owners.of_parallel_call(runs, began)
        elif len(runs) > 1:
            runs = [owners.of_call(runs, "", "0", self.speaker)]
            runs[0].note(owners.GUESSED)
        if len(runs) > MAX_RIVALS // 2 and len(self.runs.awake) > MAX_RIVALS:
            self.runs.crowded_at = stamp
        run = runs[0]
        if stamp and (run.timed_out or not run.replies or float(duration) > _LONG_CALL_S):
            if name in run.timed_out and began < seconds(run.step_start):
                return  # the late result of a call that timed out
            if run.started and began < seconds(run.first) - 1:
                return  # or of one that timed out in an earlier run
        if error or len(runs) > 1:
            self.runs.held.hold(Call(stamp, name, duration, size, error, runs))
        else:
            run.seen_at(stamp)
            run.mark_parallel()
            run.add_tool(stamp, name, duration, size)

    # The cron scheduler, whose lines name a run's job and can be its only ending

    def on_job_start(self, stamp: str, tag: str | None, name: str, job_id: str) -> None:
        """`Running job`."""
        self.runs.jobs.add(Job(job_id, masked(name), stamp))

    def on_job_idle(self, stamp: str, tag: str | None, name: str) -> None:
        """The scheduler is about to interrupt the job."""
        self.runs.jobs.stop(masked(name))

    def on_job_done(self, stamp: str, tag: str | None, name: str) -> None:
        """`completed successfully`. If the job's turn is still open, it will get no ending."""
        if self.runs.jobs.is_copy(f"{stamp} {masked(name)} {self.runs.count}"):
            return
        job = self.runs.jobs.end(masked(name), owners.IF_DONE)
        if job and job.run in self.runs.by_number:
            self.runs.change(self.runs.by_number[job.run], "given_up")

    def on_job_refused(self, stamp: str, tag: str | None, name: str, job_id: str, text: str) -> None:
        """The scheduler will not run the job."""
        self.on_job_start(stamp, tag, name, job_id)
        self.on_job_failed(stamp, tag, name, text)

    def on_job_failed(self, stamp: str, tag: str | None, name: str, text: str) -> None:
        """The job failed. Before its turn, that is a run of its own; after its turn has ended, it changes nothing."""
        jobs = self.runs.jobs
        is_copy = jobs.is_copy(f"{stamp} {masked(name)}") and not jobs.any_in(masked(name), "waiting", "running")
        job = jobs.end(masked(name), owners.IF_FAILED)
        if is_copy:
            return
        if job is None or job.run is None:
            job_id = job.id if job else ""
            run = self._open(None, job.stamp if job else stamp)
            run.begin(f"{name} {job_id or stamp}", "cron", None, started=job is not None)
            run.set_job(job_id or None, name)
            self._identify(run)
            self._end_in_error(run, stamp, "cron", signature(text[:400]))
        elif job.run in self.runs.by_number:
            run = self.runs.by_number[job.run]
            run.set_job(run.job_id, run.job_name or name)
            if job.state == "stopping" or text.startswith("TimeoutError: Cron job"):
                run.add_error("cron", None, signature(text[:400]))
                run.set_ending(stamp, "interrupted")  # it stays open, since its own ending may still come
            else:
                self._end_in_error(run, stamp, "cron", signature(text[:400]))
