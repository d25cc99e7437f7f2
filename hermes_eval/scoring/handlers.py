"""Handle the log lines of a turn. The method `on_NAME` takes the fields of the event NAME of shapes.py."""

import re

from hermes_tool_policy.common.masking import mask

from . import owners
from .clock import Clock, seconds
from .errors import error_text, provider_error_words
from .events import DISORDER_S
from .open_runs import MAX_RIVALS, NO_SESSION, OpenRuns
from .owners import UNTIMED, Call
from .run import Run, ToolError, tool_error
from .settings import Settings
from .shapes import (
    DEFAULT_TURN_LIMIT,
    EARLY_LOGGERS,
    EMPTY_ANSWER,
    OUTCOMES,
    REVIEW_CANCELLED,
    REVIEW_PROMPT,
    REVIEW_THREAD,
    REVIEW_TURN_LIMIT,
    SUMMED_SUFFIX,
    SUMMING_PROVIDER,
)

_FATAL = "fatal"  # the summary of an ending that is no `Turn ended` line
_LONG_CALL_S = 30
_QUOTED = re.compile(r"""(['"])((?:\\.|(?!\1)[^\\])*)""")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\'nrt])")


def _unquote(quoted_prompt: str) -> str | None:
    """Return the text of a Python string literal whose end may be cut off, or None if it is no such literal."""
    found = _QUOTED.match(quoted_prompt)
    if not found:
        return None
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), found[2])


class Handlers:
    """The handlers of a turn's lines. Each gets the stamp, the session tag or None, and its shape's groups."""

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

    def _identify(self, run: Run, quoted_prompt: str = "", earlier: Run | None = None) -> None:
        """Give a run its kind, job and agent type. `earlier` is the turn before it in its session."""
        run.classify(quoted_prompt)
        if self.runs.platforms:
            run.find_profile(self.runs.platforms)
        if earlier:
            run.follow(earlier)
        if run.job_id and run.session:
            self.runs.jobs.turn_began(run.job_id, run)
        if earlier and run.card_id and run.card_id == earlier.card_id:
            run.set_rule(earlier.rule)  # its prompt is Hermes' own, and no rule was written for that
        elif self.settings.agent_types:
            run.apply_rules(self.settings, self.profile, _unquote(quoted_prompt))

    def _open_without_start(self, session: str | None, stamp: str) -> list[Run]:
        """Open a run for a line whose session has none, and return it in a list.

        The list is empty if the line is a copy of one from a run that has ended.
        """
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
        """Return the runs to which a line may belong. `duration` is that of the call which the line reports."""
        if tag:
            return self.runs.by_session.get(tag) or self._open_without_start(tag, stamp)
        awake = self.runs.nearest(seconds(stamp) - float(duration))
        return awake or self.runs.by_session.get(NO_SESSION) or self._open_without_start(None, stamp)

    def _owner(self, stamp: str, tag: str | None, duration: str = "0") -> Run | None:
        """Return the run to which a line belongs, or None if the line is a copy. `duration` is that of its call."""
        runs = self._candidates(stamp, tag, duration)
        if not runs:
            return None
        if len(runs) == 1:
            return self._mark_active(runs[0], stamp)
        return self._mark_active(owners.of_call(runs, stamp, duration, self.speaker), stamp)

    def _mark_active(self, run: Run, stamp: str) -> Run:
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
        """Open a run at a `conversation turn` line. Unless it is a review, its session's earlier turns are over."""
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
            self._identify(run, prompt)
        else:
            self._identify(run, prompt, self._supersede(run, session))
        if not run.kind and history == "0" and logger in EARLY_LOGGERS:
            self.runs.find_possible_parents(run)
        if run.possible_parents or run.kind == "subagent":
            self.runs.find_waiters(run)
        run.trace(stamp, "start", model)

    def _supersede(self, run: Run, session: str) -> Run | None:
        """End the session's turns before this one, and return the latest of them that is still known."""
        earlier = self.runs.workers.get(session)
        if earlier:
            self.runs.settle_card(earlier, last_turn=False)
            self.runs.release(earlier)
        for other in self.runs.by_session[session or NO_SESSION]:
            if other is not run and other.kind != "review":
                self.runs.change(other, "superseded")
                if earlier is None or other.number > earlier.number:
                    earlier = other
        return earlier

    def on_ending(
        self, stamp: str, tag: str | None, reason: str, model: str,
        calls: str, limit: str, counts: str, session: str, rest: str,
    ) -> None:  # fmt: skip
        """Close a run at its `Turn ended` line."""
        summary = f"{mask(reason)[:40]} {calls}/{limit}"
        runs = self.runs.by_session.get(session)
        if tag and not runs:
            runs = self.runs.by_session.get(tag)
        if session in self.runs.endings:
            ended_at, last_summary = self.runs.endings[session]
            if ended_at == stamp and last_summary == summary and (stamp or not runs):
                return  # a copy
            if not runs and last_summary == _FATAL and seconds(stamp) - seconds(ended_at) < DISORDER_S:
                return  # the error before it was the ending
        runs = runs or self._open_without_start(tag or session or None, stamp)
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
        outcome = OUTCOMES.get(reason.partition("(")[0], "error")
        if outcome == "interrupted" and run.kind == "review":
            next_turn_began = any(other.number > run.number for other in runs)
            if REVIEW_CANCELLED in reason or (next_turn_began and "(" not in reason):
                run.flag("cut_off")
        elif outcome == "completed" and run.job_id:
            if run.outcome == "interrupted":  # the scheduler had given it up, and drops the answer
                run.flag("job_failed")
            elif counts.endswith(EMPTY_ANSWER):
                run.fail_job("the answer was empty")
        run.set_ending(stamp, outcome, reason, int(calls))
        run.trace(stamp, "end", reason)
        self.runs.close(run, summary)

    def on_fatal(self, stamp: str, tag: str | None, text: str) -> None:
        """Close a run at an error that ends its turn without a `Turn ended` line."""
        if self.runs.endings.get(tag or NO_SESSION) == (stamp, _FATAL) and (stamp or not self._has_open_run(tag)):
            return  # a copy
        runs = self._candidates(stamp, tag)
        if not runs:
            return
        run = owners.of_fatal_error(runs, self.speaker)
        if text.startswith("Invalid API response"):  # the last attempt has no line of its own
            run.measure("api_errors", 1)
        self._end_in_error(run, stamp, "ending", provider_error_words(text))
        self.runs.endings[tag or NO_SESSION] = (stamp, _FATAL)

    def _end_in_error(self, run: Run, stamp: str, source: str, error: str) -> None:
        run.add_cause(source, error)
        run.set_ending(stamp, "error")
        run.trace(stamp, "end", error_text(error).signature)
        self.runs.close(run, _FATAL)

    def on_session_busy(self, stamp: str, tag: str | None, session: str) -> None:
        """Fail a turn that gives up waiting for its session. A turn at work in that session is another process's."""
        if self.runs.endings.get(session) == (stamp, _FATAL):
            return  # a copy
        waiting = [run for run in self.runs.by_session.get(session, ()) if run.awake and not (run.replies or run.tools)]
        if waiting:
            run = waiting[-1]
        else:
            run = self._open(session, stamp)
            self._identify(run)
        self._end_in_error(run, stamp, "ending", "another process kept the session busy")

    def on_watchdog(self, stamp: str, tag: str | None, session: str) -> None:
        """Mark a turn that Hermes aborts for making no progress. It stays open, since its ending may still come."""
        if session in self.runs.by_session:
            run = min(self.runs.by_session[session], key=lambda run: (run.dead, run.last))
            run.add_cause("ending", "the liveness watchdog aborted the turn")
            run.set_ending(stamp, "interrupted")
            self.runs.change(run, "given_up")

    def on_codex(self, stamp: str, tag: str | None) -> None:
        """Note that Hermes hands the turn, and the later turns of its session, to a Codex process."""
        if self._has_open_run(tag) and (run := self._owner(stamp, tag)):
            run.flag("codex")

    def on_over_limit(self, stamp: str, tag: str | None, limit: str, used: str, most: str, sessions: str) -> None:
        """Fail the run that the policy stops at a limit, and the runs that delegated to it."""
        stopped, *parents = sessions.split(" parent=")
        for session in (stopped, *parents):
            if session in self.runs.by_session or (session == stopped and session not in self.runs.endings):
                run = self._owner(stamp, session)
            else:  # a subagent can outlive its parent's turn
                run = next((run for run in reversed(self.runs.kept.values()) if run.session == session), None)
            if run:
                run.stop_at_limit(f"{limit[:40]}: {used} used, {most} allowed")
                self.runs.amend(run)

    def on_goodbye(self, stamp: str, tag: str | None, session: str) -> None:
        """Note that a session's process exits, so that its open runs will get no ending."""
        for run in self.runs.by_session.get(session, ()):
            if run.kind == "kanban" and not run.dead:  # a worker exits as soon as its turn is over
                run.seen_at(stamp)
                run.set_last_turn(True)
            elif run.kind == "review" and run.outcome == "unknown":
                run.flag("cut_off")
            self.runs.exited(run)
        if session in self.runs.workers:
            worker = self.runs.workers[session]
            self.runs.settle_card(worker, last_turn=True)
            self.runs.release(worker)

    def on_compressing(self, stamp: str, tag: str | None, session: str, messages: str) -> None:
        """Note that a compression begins. Its count of messages pairs it with the line that ends it."""
        if session in self.runs.by_session and (run := self._owner(stamp, session)):
            run.set_compressing(messages)

    def on_compressed(self, stamp: str, tag: str | None, session: str, messages: str) -> None:
        """Note that a compression is done, and the new id that it may have given the session."""
        known = self.runs.by_session.get(tag) or self.runs.by_session.get(session, [])
        busy = [run for run in known or self.runs.awake.values() if run.compressing == messages]
        owners.note_overlap(busy)
        if busy or known:
            run = self._mark_active(min(busy or known[-1:], key=lambda run: run.last), stamp)
            run.set_compressing(None)
            self.runs.add_session(run, session)
            run.trace(stamp, "note", "context compressed")

    # Requests to the model

    def on_reply(
        self, stamp: str, tag: str | None, call: str, model: str, provider: str,
        tokens_in: str, tokens_out: str, latency: str, cached: str | None, written: str | None, rest: str,
    ) -> None:  # fmt: skip
        """Count a reply of the model, and its tokens, at an `API call #N` line."""
        runs = self.runs.by_session.get(tag) or self._candidates(stamp, tag, latency)
        if not runs:
            return
        number = int(call)
        run = runs[0] if len(runs) == 1 else owners.of_reply(runs, stamp, number, latency, self.speaker)
        if run.call_number == number and run.step_start == stamp and run.replies:
            run.add_copy()
            return
        no_usage = tokens_in == "?" or tokens_out == "?" or tokens_in == tokens_out == "0"
        if no_usage and "answered_by_policy" in run.flags:
            return  # no request was sent
        if self.runs.unclaimed:
            self._claim_failed_request(run, stamp, "reply")
        if run in self.runs.held.by_owner:
            self.runs.held.step_done(run, seconds(stamp) - float(latency) if stamp else None)
        run.add_reply(stamp, number, model, provider, float(latency))
        if no_usage:
            run.add_no_usage()
        else:
            summed = provider == SUMMING_PROVIDER or SUMMED_SUFFIX in rest
            run.add_usage(model, int(tokens_in), int(tokens_out), int(cached or 0), int(written or 0), summed)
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
        """Count a request to the model that failed."""
        line = f"{stamp} {attempt} {thread} {model and mask(model)}"
        runs = self._candidates(stamp, tag)
        if not runs or any(run.last_failure == line for run in runs):
            return  # a copy
        if thread:
            runs = [run for run in runs if (run.kind == "review") == thread.startswith(REVIEW_THREAD)] or runs
        run = self._mark_active(owners.of_call(runs, stamp, "0", self.speaker), stamp)
        self._claim_failed_request(run, stamp, "api_error")
        run.add_failed_request(stamp, line, model, provider_error_words(text))

    def on_repeat_answered(self, stamp: str, tag: str | None) -> None:
        """Count a streamed request that failed. Its repeat without streaming worked, so it has no other line."""
        self._failed_request(stamp, tag, "reply", "HTTP 5xx, then answered without streaming")

    def on_repeat_failed(self, stamp: str, tag: str | None, text: str) -> None:
        """Count a failed repeat without streaming. It shares one `API call failed` line with the first failure."""
        self._failed_request(stamp, tag, "api_error", provider_error_words(text))

    def _failed_request(self, stamp: str, tag: str | None, next_event: str, error: str) -> None:
        """Count a failed request. If several runs could own it, keep it until the next line tells which does."""
        if not tag and len(self.runs.awake) > 1:
            error = error_text(error).message  # it may be saved in state.json, so it must be masked
            if [stamp, next_event, error] not in self.runs.unclaimed:
                self.runs.unclaimed = [*self.runs.unclaimed[-MAX_RIVALS:], [stamp, next_event, error]]
            return
        run = self._owner(stamp, tag)
        if run and run.last_failure != f"{stamp} repeat":
            run.add_failed_request(stamp, f"{stamp} repeat", None, error)

    def _claim_failed_request(self, run: Run, stamp: str, event: str) -> None:
        for failure in self.runs.unclaimed:
            failed_at, next_event, error = failure
            just_now = run.last_action <= failed_at and seconds(stamp) - seconds(failed_at) < DISORDER_S
            if next_event == event and just_now:
                self.runs.unclaimed.remove(failure)
                run.add_failed_request(failed_at, f"{failed_at} repeat", None, error)
                return

    def on_fallback(self, stamp: str, tag: str | None, model: str) -> None:
        """Note that Hermes goes on with another model."""
        if self._has_open_run(tag) and (run := self._owner(stamp, tag)):
            run.use_model(model)
            run.trace(stamp, "note", f"fallback to {model}")

    # Tool calls: sequential ones carry their session's tag, parallel ones do not

    def on_tool(self, stamp: str, tag: str | None, name: str, duration: str, size: str) -> None:
        """Count a tool call that worked. The tag of an ended session comes from a reused thread, and is ignored."""
        runs = self.runs
        if not tag or (tag not in runs.by_session and tag in runs.endings and runs.awake):
            self._parallel_call(stamp, name, duration, size, None)
        elif run := self._owner(stamp, tag, duration):
            self._sequential_call(run, stamp, name, duration)
            run.add_tool(stamp, name, duration, size)

    def on_tool_error(self, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
        """Count a failed call at a `Tool … returned error` line, which may repeat a parallel call's `failed` line."""
        run = self._owner(stamp, tag, duration)
        if not run:
            return
        if self.runs.held.calls and self.runs.held.drop_repeated(run, name, duration):
            run.mark_parallel()
        else:
            self._sequential_call(run, stamp, name, duration)
        run.add_tool_error(stamp, name, duration, tool_error(name, preview))

    def on_tool_failed(self, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
        """Hold a failed call at a `tool … failed` line. It counts only if no `returned error` line repeats it."""
        if tag in self.runs.by_session and (run := self._owner(stamp, tag, duration)):
            self.runs.held.hold(Call(stamp, name, duration, "0", tool_error(name, preview), [run]))
        else:
            self._parallel_call(stamp, name, duration, "0", tool_error(name, preview))

    def on_tool_stopped(self, stamp: str, tag: str | None, name: str, how: str) -> None:
        """Count a call that was cancelled, abandoned or timed out, unless its batch's time-out has counted it."""
        if not tag:
            for run in self.runs.nearest(seconds(stamp)):
                if name in run.timed_out and seconds(stamp) - seconds(run.last) < DISORDER_S:
                    return
        self.on_tool_failed(stamp, tag, name, UNTIMED, how)

    def on_batch_timeout(self, stamp: str, tag: str | None, duration: str, names: str) -> None:
        """Count as failed the parallel calls for which Hermes stops waiting."""
        if run := self._owner(stamp, tag, duration):
            for name in names.split(", "):
                run.add_tool_error(stamp, name.strip(), duration, tool_error(name, "timed out"))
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
            runs = self._open_without_start(None, stamp)
        if not runs:
            return
        if len(runs) > 1 and stamp:
            likely = owners.of_parallel_call(runs, began)
            if error and duration != UNTIMED:  # any of them may yet repeat it under its own tag
                likely += [run for run in runs if run not in likely]
            runs = likely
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
