"""Run the trials of a selection, a few at a time, and end with a report whatever happens to them."""

import contextlib
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.masking import mask_json

from ..trials.processes import Stopped
from ..trials.trace import Conditions, masked, now
from . import attempt, evidence, gates, history
from .definitions import Task
from .outputs import markdown, summary
from .preparation import Options, Selection, experiment
from .results import Attempt, Report, TaskResult, Trial


class Runner:
    """One run. It tells its progress through `tell` and the status files. Setting `context.stop` ends it early."""

    def __init__(
        self, options: Options, selection: Selection, context: attempt.RunContext, tell: Callable[[str], None] | None
    ) -> None:
        self.options, self.selection, self.context, self.tell = options, selection, context, tell
        self.files = evidence.RunFiles(options.out, selection.plan.name)
        self.started_at = now()
        self.total = len(selection.live) * options.trials
        self.lock = threading.Lock()  # guards the next three
        self.running: list[str] = []  # labels of trials
        self.counts: Counter[str] = Counter()  # of finished trials, by status
        self.spent_s = 0.0

    def run(self, *, is_scheduled: bool) -> Report:
        """Run every trial, write the report and the line of suites.jsonl, and return the report."""
        self._write_status("running")
        report = self._report(self._run_trials())
        report.gate = gates.decide(report, self.selection.thresholds, self.selection.baseline)
        try:
            report.promote = history.to_promote(self.options.home, report)
            history.append_run(
                self.options.home, report, shares_name=self.selection.plan.shares_name, is_scheduled=is_scheduled
            )
        except OSError as error:
            report.warnings.append(f"the run is missing from the trends: {error}")
        self.files.write_report(report)
        state = "interrupted" if report.interrupted else "finished"
        self._write_status(state, gate_passed=report.gate.passed, report=report.path)
        return report

    def _run_trials(self) -> list[TaskResult]:
        """Run the trials round by round, so that a run that is stopped has tried as many tasks as it could."""
        tasks = self.selection.tasks
        trials: list[list[Trial]] = [[] for _ in tasks]
        with ThreadPoolExecutor(self.options.jobs) as pool:
            try:
                futures = []
                for number in range(1, self.options.trials + 1):
                    for index, task in enumerate(tasks):
                        if not task.deferred:
                            futures.append((index, pool.submit(self._run_trial, task, index + 1, number)))
                for index, future in futures:
                    trials[index].append(future.result())
            except BaseException:
                self.context.stop.set()
                raise
        return [TaskResult(masked(task), trials[index]) for index, task in enumerate(tasks)]

    def _run_trial(self, task: Task, position: int, number: int) -> Trial:
        trial = Trial(number)
        if self.context.stop.is_set():
            return trial
        label = f"{task.id} #{number}" if self.options.trials > 1 else task.id
        with self.lock:
            self.running.append(label)
            self._tell_progress(f"{label}: started")
        began = time.monotonic()
        with contextlib.suppress(Stopped):
            first = self._run_attempt(task, position, number, 1)
            trial.attempts.append(first)
            if first.trace.status == "FAIL" and self.options.retry and not first.trace.hard_failures:
                trial.attempts.append(self._run_attempt(task, position, number, 2))
        seconds = time.monotonic() - began
        if trial.attempts:
            status = summary.status(TaskResult(task, [trial]))
            with self.lock:
                self.running.remove(label)
                self.counts[trial.status] += 1
                self.spent_s += seconds
                self._tell_progress(f"{label}: {status} in {seconds:.1f} s")
        return trial

    def _run_attempt(self, task: Task, position: int, trial: int, number: int) -> Attempt:
        trace = attempt.run(self.context, task, trial, number)
        path = None
        if self.options.capture_traces or number > 1 or trace.status != "PASS":
            try:
                path = self.files.write_trace(position, trace)
            except OSError as error:
                self.context.warnings.append(f"a trace was not saved: {error}")
        return replace(Attempt.of(trace, path), whole=trace if self.options.html else None)

    def _tell_progress(self, news: str) -> None:
        left_s = None
        if self.counts:
            rounds_left = math.ceil((self.total - self.counts.total()) / self.options.jobs)
            left_s = round(self.spent_s / self.counts.total() * rounds_left)
        self._write_status("running", running=self.running, time_left_s=left_s)
        if left_s:
            news += f", about {left_s // 60}:{left_s % 60:02} left"
        if self.tell:
            with contextlib.suppress(OSError):  # the terminal may be gone
                self.tell(f"[{self.counts.total()}/{self.total}] {news}")

    def _write_status(self, state: str, **more: object) -> None:
        status = {"schema": 1, "name": self.selection.plan.name, "state": state, "pid": os.getpid()}
        status |= {"started_at": self.started_at, "updated_at": now(), "done": self.counts.total(), "total": self.total}
        status |= {"running": [], "counts": self.counts, "time_left_s": None}
        with contextlib.suppress(OSError):  # the trials matter more
            status = mask_json(status | more)
            evidence.write_json(self.files.status, status)
            text = markdown.render_status(status)
            write_atomic(self.files.status_markdown, text.encode())

    def _profile(self) -> str | None:
        """Name the profile under test. If no task needs an agent, that is the profile of `-p`, if any."""
        agent = self.context.agent
        return agent.setup.profile if agent else self.options.home.profile

    def _report(self, results: list[TaskResult]) -> Report:
        agent, judge = self.context.agent, self.context.judge
        conditions = agent.conditions() if agent else Conditions()
        for one in [one for result in results for one in result.attempts]:  # only a trial shows Hermes' default SOUL
            conditions.hashes["soul"] = conditions.hashes["soul"] or one.trace.conditions.hashes["soul"]
        if judge and judge.calibration and not judge.calibration.trusted:
            self.context.warnings.append(f"the judge is not trusted, and graded nothing: {judge.calibration.detail}")
        return Report(
            name=mask_json(self.selection.plan.name),
            description=mask_json(self.selection.plan.description),
            results=results,
            conditions=masked(conditions),
            toolsets=sorted({name for task in self.selection.live if task.agent for name in task.toolsets}),
            judge=mask_json(judge.to_json()) if judge else None,
            trials_per_task=self.options.trials,
            holdout=self.options.holdout,
            held_out=self.selection.held_out,
            partial=self.selection.partial,
            interrupted=self.context.stop.is_set(),
            path=str(self.files.report),
            warnings=mask_json(self.context.warnings),
            started_at=self.started_at,
            profile=self._profile(),
            experiment=experiment(self.options, agent),
            copied=mask_json(agent.copy.to_json()) if agent and agent.copy else None,
        )
