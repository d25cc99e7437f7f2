"""Find a rise in a cron job's figures that is worth an alert: one that lasts, or one that is very large."""

from dataclasses import dataclass

from ..collector.regressions import is_as_usual
from ..store import StoredRun
from ..store.run import OK, TOOL_ERRORS
from .reasons import Rise, rises

LASTING_RUNS = 3
LARGE = 5  # times the median


@dataclass
class Regression:
    """Runs in a row whose figures stayed off the medians from before the first of them."""

    usual: dict[str, float]  # those medians, by metric
    runs: list[StoredRun]

    def news(self) -> list[StoredRun]:
        """Return the run that made it worth an alert, and the later ones that the collector flagged."""
        for place, run in enumerate(self.runs):
            if place + 1 >= LASTING_RUNS or any((rise.ratio or 0) >= LARGE for rise in self.rises(run)):
                return [run, *(later for later in self.runs[place + 1 :] if later.regressed)]
        return []

    def rises(self, run: StoredRun) -> list[Rise]:
        """Set a run's figures against the usual ones, the largest rise first."""
        found = []
        for metric, median in self.usual.items():
            value = run.metric(metric)
            if value is not None:
                found.append(Rise(metric, value, median, round(value / median, 2) if median else None))
        return sorted(found, key=lambda rise: -(rise.ratio or 0))


def regressions_of(attempts: list[StoredRun]) -> list[Regression]:
    """Return the regressions among a job's attempts, oldest first.

    The collector's baseline soon gets used to a rise, and then flags no more runs. So a rise is followed here
    against the medians from before it.
    """
    found: list[Regression] = []
    current = None
    for run in attempts:
        if run.run_id is None or run.labels.result not in (OK, TOOL_ERRORS):
            continue
        still_off = _still_off(current, run) if current else {}
        if current and still_off:
            current.usual = _medians(run) | still_off
            current.runs.append(run)
        elif run.regressed:
            current = Regression(_medians(run), [run])
            found.append(current)
        else:
            current = None
    return found


def _medians(run: StoredRun) -> dict[str, float]:
    return {rise.metric: rise.median for rise in rises(run) if rise.median is not None and rise.metric in run.figures()}


def _still_off(regression: Regression, run: StoredRun) -> dict[str, float]:
    figures = run.figures()
    usual = regression.usual.items()
    return {
        metric: median for metric, median in usual if metric in figures and not is_as_usual(figures, {metric: median})
    }
