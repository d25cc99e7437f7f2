"""Follow interleaved events and add each to its run. A method named like an event handles it."""

from collections.abc import Callable, Iterable
from typing import Any

from . import batches, kinds, owners, signatures
from .clock import Clock, seconds
from .events import DAY_S, DISORDER_S, Event
from .run import Run, digest
from .sessions import NO_SESSION, Sessions
from .settings import Settings
from .shapes import EARLY_LOGGERS, OUTCOMES, REVIEW_TURN_LIMIT, SHAPES

SILENCE_MARGIN_S = 600
_FATAL = "fatal"


class Tracker:
    """Feed it the events of one profile's log; finished runs gather in `sessions.finished`."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None = None, keep_steps: bool = False) -> None:
        self.settings, self.clock, self.profile, self.keep_steps = settings, clock, profile, keep_steps
        self.sessions = Sessions()
        self.stamp = ""  # of the last event
        self.speaker = 0  # the run that last started or got a reply
        self.misses = 0
        self.stray_notes: list[str] = []  # for the next run, since none was open
        self._by_id, self._batches, self._jobs = self.sessions.by_id, self.sessions.batches, self.sessions.jobs
        names = ("quoted", *(shape.event for shape in SHAPES))
        self._handlers: dict[str, Callable[..., None]] = {name: getattr(self, f"_{name}") for name in names}

    def feed(self, events: Iterable[Event]) -> None:
        """Take the next events."""
        handlers, previous = self._handlers, self.stamp
        for event, fields in events:
            stamp = fields[0]
            if stamp < previous and self._clock_went_back(previous, stamp):
                self.sessions.fold = stamp[:10]
            previous = stamp
            handlers[event](*fields)
        self.stamp = previous

    def note(self, text: str, missed: bool = False) -> None:
        """Something is lost that any open run may have needed."""
        for run in self.sessions.awake.values():
            run.note(text)
            run.missed |= missed
        if not self.sessions.awake and text not in self.stray_notes:
            self.stray_notes.append(text)

    def patience(self, run: Run, now: str) -> float:
        """The seconds of silence that the run has left when the log's time is `now`."""
        limit = self.settings.limits_for(run.agent_type).run_cap_s + SILENCE_MARGIN_S
        return limit - self.clock.least_between(run.last, now)

    def give_up_silent(self, now: str, log_idle_s: float = 0) -> None:
        """Declare runs dead whose silence, up to the stamp `now` and for `log_idle_s` after it, is too long."""
        for run in self.sessions.runs.values():
            if not run.dead and self.patience(run, now) < log_idle_s:
                self.sessions.give_up(run)

    def _clock_went_back(self, before: str, after: str) -> bool:
        return self.clock.repeated(after) and self.clock.repeated(before) and seconds(before) - seconds(after) > 60

    # Finding the run

    def _open(self, session: str | None, stamp: str) -> Run:
        run = self.sessions.open(session, stamp)
        if self.keep_steps:
            run.steps = []
        if self.stray_notes:
            run.notes, self.stray_notes = tuple(self.stray_notes), []
        return run

    def _identify(self, run: Run, quoted_prompt: str = "") -> None:
        kinds.classify(run, quoted_prompt)
        if run.job_id:
            self._jobs.begin(run)
        if self.settings.agent_types:
            kinds.apply_rules(run, self.settings, self.profile, quoted_prompt)

    def _without_start(self, session: str | None, stamp: str) -> list[Run]:
        """The run for a line of a session that has no open one; none if the line is a copy from a closed run."""
        if stamp and stamp <= self.sessions.closed.get(session or NO_SESSION, ("",))[0]:
            return []
        if session and (unnamed := self._by_id.get(NO_SESSION)):
            self.sessions.name(run := unnamed[-1], session)
        else:
            run = self._open(session, stamp)
        self._identify(run)
        return [run]

    def _candidates(self, stamp: str, tag: str | None) -> list[Run]:
        if tag:
            return self._by_id.get(tag) or self._without_start(tag, stamp)
        return list(self.sessions.awake.values()) or self._by_id.get(NO_SESSION) or self._without_start(None, stamp)

    def _owner(self, stamp: str, tag: str | None, duration: str = "0") -> Run | None:
        if not (runs := self._candidates(stamp, tag)):
            return None
        return self._heard(runs[0] if len(runs) == 1 else owners.of_call(runs, stamp, duration, self.speaker), stamp)

    def _heard(self, run: Run, stamp: str) -> Run:
        run.last = stamp
        if run.asleep:
            self.sessions.wake(run)
        return run

    def _step(self, run: Run, stamp: str, kind: str, label: str, duration: str = "", detail: str = "") -> None:
        if run.steps is not None:
            run.steps.append((stamp, kind, label, duration, detail))

    # Start and ending

    def _start(self, stamp: str, tag: str | None, session: str, model: str, provider: str, *more: str) -> None:
        platform, history, rest, logger = more
        prompt = rest.partition(" msg=")[2]
        identity = history + " review" * kinds.is_review(prompt)
        earlier = list(self._by_id.get(session, ()))
        for other in earlier:
            if other.first == stamp and other.identity == identity and other.started:
                if not (other.replies or other.tools or other.api_errors):
                    other.copies += 1
                    return
                if stamp:  # the same stretch of log once more: count it anew
                    other.recorded = True
                    self.sessions.close(other)
        run = self._open(session, stamp)
        run.started, run.identity, run.platform, run.provider = True, identity, platform, provider
        run.use_model(model)
        self.speaker = run.number
        self._identify(run, prompt)
        if run.kind != "review":
            for other in earlier:
                if other.kind != "review":
                    other.superseded = True
                    self.sessions.give_up(other)
        if not run.kind and history == "0" and logger in EARLY_LOGGERS:
            self.sessions.suspect_parents(run)
        self._step(run, stamp, "start", model)

    def _ending(self, stamp: str, tag: str | None, reason: str, model: str, calls: str, *more: str) -> None:
        limit, session, rest = more
        gist = f"{reason[:40]} {calls}/{limit}"
        outcome = OUTCOMES.get(reason.partition("(")[0], "error")
        of_review = limit == REVIEW_TURN_LIMIT or "origin=background_review" in rest
        runs = self._by_id.get(session) or (self._by_id.get(tag) if tag else None)
        if closed := self.sessions.closed.get(session):
            if closed == (stamp, gist) and (stamp or not runs):
                return  # a copy
            if not runs and closed[1] == _FATAL and seconds(stamp) - seconds(closed[0]) < DISORDER_S:
                return  # the error before it was the ending
        if not (runs := runs or self._without_start(tag or session or None, stamp)):
            return
        run = runs[0] if len(runs) == 1 else owners.of_ending(runs, of_review, outcome == "interrupted", int(calls))
        if of_review and not run.started:
            run.kind = "review"
        if tag and not tag.startswith(session) and session not in (run.session, *run.later_sessions):
            self.sessions.name(run, session)
        if run.parents:
            self.sessions.limit_seen(run, limit)
        if self._batches.held:
            answered = reason.startswith("text_response") and run.replies >= int(calls)
            self._batches.step_over(run, used_tools=not answered)
        run.use_model(model)
        run.end_reason, run.end_calls = reason, int(calls)
        self._end(run, stamp, outcome, gist, reason)

    def _end(self, run: Run, stamp: str, outcome: str, gist: str, label: str) -> None:
        run.last, run.end, run.outcome = stamp, stamp, outcome
        self._step(run, stamp, "end", label)
        self.sessions.close(run, gist)

    def _fatal(self, stamp: str, tag: str | None, text: str) -> None:
        if self._is_copy_of_fatal(stamp, tag) or not (runs := self._candidates(stamp, tag)):
            return
        failing = [run for run in runs if run.last_failure and not run.dead] or runs
        run = max(failing, key=lambda run: (run.last, not run.dead, run.number == self.speaker, run.number))
        run.api_errors += text.startswith("Invalid API response")  # the last attempt has no line of its own
        signature = signatures.of_provider(text)
        run.add_error("ending", None, signature)
        self._end(run, stamp, "error", _FATAL, signature)
        self.sessions.closed[tag or NO_SESSION] = (stamp, _FATAL)

    def _is_copy_of_fatal(self, stamp: str, tag: str | None) -> bool:
        if self.sessions.closed.get(tag or NO_SESSION) != (stamp, _FATAL):
            return False
        return bool(stamp) or not (self._by_id.get(tag) if tag else self.sessions.awake)

    def _goodbye(self, stamp: str, tag: str | None, session: str) -> None:
        for run in self._by_id.get(session, ()):
            self.sessions.give_up(run)

    # API calls

    def _reply(
        self, stamp: str, tag: str | None, call: str, model: str, provider: str,
        tokens_in: str, tokens_out: str, latency: str, cached: str | None,
    ) -> None:  # fmt: skip
        if not (runs := self._by_id.get(tag) or self._candidates(stamp, tag)):
            return
        number, took = int(call), float(latency)
        run = runs[0] if len(runs) == 1 else owners.of_reply(runs, stamp, number, latency, self.speaker)
        if run.call_number == number and run.since == stamp and run.replies:
            run.copies += 1
            return
        if self._batches.held:
            self._batches.step_over(run, seconds(stamp) - took if stamp else None)
        if run.asleep:
            self.sessions.wake(run)
        run.last = run.since = stamp
        run.call_number, run.copies, run.echoes, run.marks, run.batched, run.last_failure = (
            number,
            1,
            None,
            [],
            False,
            "",
        )
        self.speaker = run.number
        run.replies += 1
        run.latency += took
        if took > run.max_latency:
            run.max_latency = took
        if model not in run.models:
            run.use_model(model)
            run.provider = run.provider or provider
        if tokens_in == "?" or tokens_out == "?":
            run.replies_without_usage += 1
        else:
            size = int(tokens_in)
            run.input_tokens += size
            run.output_tokens += int(tokens_out)
            if size > run.peak_tokens:
                run.peak_tokens = size
            if cached:
                run.cached_tokens += int(cached)
        if run.steps is not None:
            self._step(run, stamp, "api", model, latency, f"in={tokens_in} out={tokens_out}")
        if self.sessions.unplaced:
            self.sessions.release()

    def _api_error(self, stamp: str, tag: str | None, attempt: str, model: str | None, text: str) -> None:
        failure = f"{stamp} {attempt} {model}"
        if any(run.last_failure == failure for run in self._by_id.get(tag, ())):
            return  # a copy
        if (run := self._owner(stamp, tag)) and run.last_failure != failure:
            run.last_failure = failure
            run.api_errors += 1
            run.use_model(model)
            signature = signatures.of_provider(text)
            run.add_error("api", None, signature)
            self._step(run, stamp, "api_error", model or "", detail=signature)

    def _fallback(self, stamp: str, tag: str | None, model: str) -> None:
        if (self._by_id.get(tag) if tag else self.sessions.awake) and (run := self._owner(stamp, tag)):
            run.use_model(model)
            self._step(run, stamp, "note", f"fallback to {model}")

    def _compressing(self, stamp: str, tag: str | None, session: str, messages: str) -> None:
        if session in self._by_id and (run := self._owner(stamp, session)):
            run.compressing = messages

    def _compressed(self, stamp: str, tag: str | None, session: str, messages: str) -> None:
        known = self._by_id.get(tag) or self._by_id.get(session)
        runs = [run for run in known or self.sessions.awake.values() if run.compressing == messages] or known
        if runs:
            run = self._heard(runs[-1], stamp)
            run.compressing = None
            if session not in (run.session, *run.later_sessions):
                self.sessions.name(run, session)
            self._step(run, stamp, "note", "context compressed")

    # Tool calls

    def _tool(self, stamp: str, tag: str | None, name: str, duration: str, size: str) -> None:
        runs = self._by_id.get(tag)
        if runs and len(runs) == 1:
            run: Run | None = self._heard(runs[0], stamp)
        elif runs or (tag and not (tag in self.sessions.closed and self.sessions.awake)):
            run = self._owner(stamp, tag, duration)
        else:  # a parallel call: no tag, or the old one of a reused thread
            self._parallel(stamp, name, duration, size, None)
            return
        if run:
            self._sequential(run, stamp, name, duration)
            run.add_tool(stamp, name, duration, size)

    def _tool_error(self, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
        if run := self._owner(stamp, tag, duration):
            if self._batches.held and self._batches.repeated_by(run, name, duration):
                run.batched = True
            else:
                self._sequential(run, stamp, name, duration)
            run.add_tool_error(stamp, name, duration, digest(preview[:400]))

    def _sequential(self, run: Run, stamp: str, name: str, duration: str) -> None:
        run.marks.append((stamp, duration))
        if self._batches.held:
            self._batches.sequential(run, stamp, duration)
        if name == "delegate_task":
            self.sessions.delegated(run, seconds(stamp) - float(duration))

    def _parallel(self, stamp: str, name: str, duration: str, size: str, error: tuple[str, str, int] | None) -> None:
        runs = list(self.sessions.awake.values())
        if not runs and not self.sessions.count:  # the slice begins inside a batch
            runs = self._without_start(None, stamp)
        if len(runs) > 1:
            runs = batches.candidates(runs, stamp, duration) if stamp else self._guess(runs)
        if not runs:
            return
        run = runs[0]
        if name in run.abandoned and seconds(stamp) - float(duration) < seconds(run.since):
            return  # the late result of a call that was counted when it timed out
        if error or len(runs) > 1:
            self._batches.hold(batches.Call(stamp, name, duration, size, error, [run.number for run in runs]))
        else:
            run.last, run.batched = stamp, True
            run.add_tool(stamp, name, duration, size)

    def _guess(self, runs: list[Run]) -> list[Run]:
        run = owners.of_call(runs, "", "0", self.speaker)
        run.note(batches.GUESSED)
        return [run]

    def _tool_failed(self, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
        error = digest(preview[:400])
        if tag in self._by_id and (run := self._owner(stamp, tag, duration)):
            self._batches.hold(batches.Call(stamp, name, duration, "0", error, [run.number]))
        else:
            self._parallel(stamp, name, duration, "0", error)

    def _tool_stopped(self, stamp: str, tag: str | None, name: str, how: str) -> None:
        self._tool_failed(stamp, tag, name, "0", how)

    def _batch_timeout(self, stamp: str, tag: str | None, duration: str, names: str) -> None:
        if run := self._owner(stamp, tag, duration):
            for name in names.split(", "):
                run.add_tool_error(stamp, name.strip(), duration, digest("timed out"))
                run.abandoned = (*run.abandoned, name.strip())

    # The cron scheduler

    def _job_start(self, stamp: str, tag: str | None, name: str, job_id: str) -> None:
        self._jobs.fire(job_id, name, stamp)

    def _job_idle(self, stamp: str, tag: str | None, name: str) -> None:
        self._jobs.stop(name)

    def _job_done(self, stamp: str, tag: str | None, name: str) -> None:
        if not self._jobs.is_copy(f"{stamp} {name} {self.sessions.count}"):
            job = self._jobs.end(name, failed=False)
            if job and (run := self.sessions.runs.get(job.run or 0)):
                self.sessions.give_up(run)

    def _job_refused(self, stamp: str, tag: str | None, name: str, job_id: str, text: str) -> None:
        self._jobs.fire(job_id, name, stamp)
        self._job_failed(stamp, tag, name, text)

    def _job_failed(self, stamp: str, tag: str | None, name: str, text: str) -> None:
        waiting = any(job.name == name and job.state in ("waiting", "running") for job in self._jobs.open)
        if self._jobs.is_copy(f"{stamp} {name}") and not waiting:
            self._jobs.end(name, failed=True)
            return
        job = self._jobs.end(name, failed=True)
        if job and job.run:
            if not (run := self.sessions.runs.get(job.run)):
                return  # it has ended by itself
        else:  # it failed before its turn
            run = self._open(None, job.stamp if job else stamp)
            run.started, run.identity, run.platform, run.kind = bool(job), name, "cron", "cron"
            run.job_id, run.job_name = job.id if job else None, name
            kinds.apply_rules(run, self.settings, self.profile)
        run.job_name = run.job_name or name
        signature = signatures.mask(text[:400])
        run.add_error("cron", None, signature)
        if job and job.run and (job.state == "stopping" or text.startswith("TimeoutError: Cron job")):
            run.last, run.end, run.outcome = stamp, stamp, "interrupted"  # unless its own ending still comes
        else:
            self._end(run, stamp, "error", _FATAL, signature)

    # Text that is no event

    def _text(self, stamp: str, tag: str | None, text: str) -> None:
        """Such records matter only for the lines that they can spill into."""

    def _miss(self, stamp: str, tag: str | None, head: str) -> None:
        self.misses += 1
        text = f"a line that starts {head.strip()!r} is cut off or not understood"
        if tag and (run := self._owner(stamp, tag)):
            run.note(text)
            run.missed = True
        else:
            self.note(text, missed=True)

    def _quoted(self, after: str, after_tag: str | None, after_failure: bool, event: str, fields: Any) -> None:
        """An event within reach of the free text of the record before it. It is real unless it is out of place."""
        stamp, tag = fields[:2]
        shift = seconds(stamp) - seconds(after)
        opens = event in ("start", "job_start", "job_refused")
        if runs := self._by_id.get(tag):
            shift = min((seconds(stamp) - seconds(run.last) for run in runs), key=abs) if shift < 0 else shift
        elif tag and not opens and not after_failure and any(run.started for run in self._by_id.get(after_tag, ())):
            return
        if -DISORDER_S <= shift <= DAY_S * (30 if opens else 1) or self._clock_went_back(after, stamp):
            self._handlers[event](*fields)
