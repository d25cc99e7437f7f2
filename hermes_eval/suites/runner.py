"""Run the trials of a selection, a few at a time, and end with a report whatever happens to them."""

import contextlib
import importlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import attempt, evidence, gates, results
from .definitions import Task
from .preparation import Options, Selection
from .trial.processes import Stopped

Json = dict[str, Any]


class _Progress:
    """Tells a person and the status file how far the run is."""

    def __init__(self, files: evidence.Evidence, name: str, total: int, jobs: int, tell: Callable[[str], None]) -> None:
        self.files, self.name, self.total, self.jobs, self.tell = files, name, total, jobs, tell
        self.started_at, self.running = attempt.now(), list[str]()
        self.counts: Counter[str] = Counter()
        self.spent_s = 0.0
        self.lock = threading.Lock()

    def note(self, label: str, status: str | None = None, seconds: float = 0) -> None:
        """A trial starts or, with a status, has ended."""
        with self.lock:
            if status:
                self.running.remove(label)
                self.counts[status] += 1
                self.spent_s += seconds
            else:
                self.running.append(label)
            left = self.write("running")["time_left_s"]
            news = f"{status} in {seconds:.1f} s" if status else "started"
            rest = f", about {left // 60}:{left % 60:02} left" if left else ""
            with contextlib.suppress(OSError):  # the terminal may be gone
                self.tell(f"[{self.counts.total()}/{self.total}] {label}: {news}{rest}")

    def write(self, state: str, **more: object) -> Json:
        done = self.counts.total()
        rounds = -(-(self.total - done) // self.jobs)
        status = {
            "schema": 1,
            "name": self.name,
            "state": state,
            "pid": os.getpid(),
            "started_at": self.started_at,
            "updated_at": attempt.now(),
            "done": done,
            "total": self.total,
            "running": self.running if state == "running" else [],
            "counts": self.counts,
            "time_left_s": round(self.spent_s / done * rounds) if done and state == "running" else None,
        }
        with contextlib.suppress(OSError):  # the trials matter more
            self.files.write_status(status | more)
        return status


def run(
    options: Options, selection: Selection, bench: attempt.Bench, warnings: list[str], tell: Callable[[str], None]
) -> Json:
    """The report, which is also written. Setting `bench.stop` ends the run early."""
    files, numbers = evidence.Evidence(options.out, selection.plan.name), range(1, options.trials + 1)
    progress = _Progress(files, selection.plan.name, len(selection.live) * options.trials, options.jobs, tell)
    progress.write("running")

    def trial(place: int, task: Task, number: int) -> Json:
        attempts: list[Json] = []
        if bench.stop.is_set():
            return results.of_trial(number, attempts)
        label, began = task.id + (f" #{number}" if options.trials > 1 else ""), time.monotonic()
        progress.note(label)
        with contextlib.suppress(Stopped):
            for try_number in (1, 2):
                trace, path = attempt.run(bench, task, number, try_number), None
                if options.capture_traces or attempts or trace["status"] != "PASS":
                    try:
                        path = files.write_trace(place, trace)
                    except OSError as error:
                        warnings.append(f"a trace was not saved: {error}")
                attempts.append(results.of_attempt(trace, path))
                if trace["status"] != "FAIL" or trace["hard_failures"] or not options.retry:
                    break
        reduced = results.of_trial(number, attempts)
        if attempts:
            progress.note(label, reduced["status"], time.monotonic() - began)
        return reduced

    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            # Round by round, so that a run that is stopped has tried as many tasks as it could.
            futures = {
                (place, number): pool.submit(trial, place, task, number)
                for number in numbers
                for place, task in enumerate(selection.tasks, 1)
                if not task.deferred
            }
            importlib.import_module("hermes_eval.scoring.score")  # while this thread would only wait
            trials = {key: future.result() for key, future in futures.items()}
        except BaseException:
            bench.stop.set()
            raise
    reduced = [
        results.of_task(task, [trials[place, number] for number in numbers if not task.deferred])
        for place, task in enumerate(selection.tasks, 1)
    ]
    report: Json = _report(options, selection, bench, reduced) | {
        "timestamp": progress.started_at,
        "report": str(files.report),
    }
    report["gate"] = gates.decide(report, selection.thresholds, selection.baseline)
    try:
        report["promote"] = evidence.to_promote(options.home, report)
        evidence.remember(options.home, report)
    except OSError as error:
        warnings.append(f"the run is missing from the trends: {error}")
    files.write_report(report := report | {"warnings": warnings})
    progress.write(
        "interrupted" if report["interrupted"] else "finished",
        gate_passed=report["gate"]["passed"],
        report=report["report"],
    )
    return report


def _report(options: Options, selection: Selection, bench: attempt.Bench, reduced: list[Json]) -> Json:
    setup = bench.describe()
    souls = (one["hashes"]["soul"] for result in reduced for trial in result["trials"] for one in trial["attempts"])
    setup["hashes"]["soul"] = setup["hashes"]["soul"] or next(filter(None, souls), None)
    report: Json = bench.redact(
        {
            "schema": 1,
            "run_id": os.urandom(8).hex(),
            "eval_name": selection.plan.name,
            "description": selection.plan.description,
            "timestamp": None,
            "ended_at": attempt.now(),
            "interrupted": bench.stop.is_set(),
            **setup,
            "toolsets": sorted({name for task in selection.live if task.agent for name in task.toolsets}),
            "judge": bench.judge and bench.judge.describe(),
            "trials": options.trials,
            "holdout": options.holdout,
            "held_out": selection.held_out,
            "partial": selection.partial,
            **results.figures(reduced),
            "gate": None,
            "promote": [],
            "results": reduced,
        }
    )
    return report
