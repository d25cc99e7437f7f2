"""How often `--baseline` fails eight capability tasks, in a seeded simulation: python -m benchmarks.gates."""

import json
import random
import tempfile
from pathlib import Path

from hermes_eval.suites import gates
from hermes_eval.suites.baseline import read_baseline
from hermes_eval.suites.definitions import THRESHOLDS, Task
from hermes_eval.suites.results import Attempt, Report, TaskResult, Trial
from hermes_eval.trials.trace import Conditions, Trace

from .measure import finish, report

RERUNS = 1000
USUAL = [0.85] * 8  # each task's chance to pass a trial
ALL_DROP = [0.35] * 8
ONE_DROPS = [0.35] + [0.85] * 7


def failure_rate(before: list[float], after: list[float], trials: int, reruns: int = RERUNS) -> float:
    """Return the share of reruns that the gate fails. Each has a baseline of its own, drawn from `before`."""
    draw, failed = random.Random(1), 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "baseline.json")
        for _ in range(reruns):
            stored = [
                {"task_id": one.task.id, "status": one.status, "passes": one.tally.passes, "graded": trials}
                for one in _simulate(before, trials, draw).results
            ]
            path.write_text(json.dumps({"results": stored}))
            gate = gates.decide(_simulate(after, trials, draw), THRESHOLDS, read_baseline(path))
            failed += not gate.passed
    return failed / reruns


def _simulate(chances: list[float], trials: int, draw: random.Random) -> Report:
    passed, failed = (Attempt(Trace(status=status), [], None) for status in ("PASS", "FAIL"))
    results = []
    for number, chance in enumerate(chances):
        task = Task(eval="e", id=f"task-{number}", place="", sha256="", kind="capability")
        tries = [Trial(trial, [passed if draw.random() < chance else failed]) for trial in range(trials)]
        results.append(TaskResult(task, tries))
    return Report("e", "", results, Conditions(), [], None, trials, False, 0, False, False, "", [], "")


def main() -> None:
    for trials in (5, 10, 20, 30):
        detail = f"{RERUNS} reruns, {trials} trials of each task"
        report("unchanged reruns that fail", failure_rate(USUAL, USUAL, trials), detail, at_most=0.05)
        report("drops of all tasks to 35% caught", failure_rate(USUAL, ALL_DROP, trials), detail, at_least=0.95)
        print(f"     drops of one task to 35% caught: {failure_rate(USUAL, ONE_DROPS, trials):.3g} ({detail})")
    finish()


if __name__ == "__main__":
    main()
