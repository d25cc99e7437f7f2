"""The plan and the report of a rehearsal, as JSON and in the words that the terminal and the page share."""

import math
import os
import textwrap
import time
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from hermes_tool_policy.common.files import private_dir
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from .. import words
from ..pricing import Pricing
from ..scoring.settings import Expect
from ..store.run import mapping
from ..suites.evidence import write_json
from ..trials.player import KINDS
from ..trials.trace import Json
from .arms import Arm
from .recordings import RecordedJob
from .results import ArmFigures, Pair
from .verdict import SMALLEST_CHANGE, Verdict, decide

CALLS_NAMED, CALL_WIDTH = 3, 80  # in the note on the calls that were not run
CALL_LABELS = {
    "recorded": "calls answered from the tape",
    "written": "writes kept or read back",
    "sandbox": "calls run in the sandbox",
    "refused": "calls not run",
}


@dataclass(frozen=True)
class Plan:
    """What a rehearsal is about to do."""

    recorded: RecordedJob
    arms: tuple[Arm, Arm]
    changes: list[str]  # the candidate's flags
    costs: tuple[float | None, float | None]  # of each arm's trials, if they use the tokens of the real runs
    judge: str | None  # its model

    @property
    def currency(self) -> str:
        config = self.arms[0].agent.config
        return Pricing(config.prices, config.currency).currency

    @property
    def trials(self) -> int:
        return 2 * len(self.recorded.recordings)

    @property
    def cost(self) -> float | None:
        current, candidate = self.costs
        if current is None or candidate is None:
            return None
        return round(current + candidate, 9)

    def lines(self) -> list[str]:
        """Say how many trials will run, about what they cost, and what is left out."""
        runs = words.plural(len({id(recording) for recording in self.recorded.recordings}), "run")
        lines = [f"{self.recorded.name}: {self.trials} trials of {runs}, as it is and with the candidate."]
        if self.cost is not None:
            lines.append(
                f"They cost about {words.money(self.cost)} {self.currency}, going by the tokens of the real runs."
            )
        else:
            tokens = 2 * sum(one.run.metric("input_tokens") or 0 for one in self.recorded.recordings)
            unpriced = {arm.agent.setup.model for arm, cost in zip(self.arms, self.costs, strict=True) if cost is None}
            lines.append(
                f"They send about {words.count(tokens)} tokens. No price is known for {' or '.join(sorted(unpriced))}."
            )
        if self.judge:
            lines.append(f"The judge {self.judge} costs extra: two or three requests for each trial.")
        if not self.changes:
            lines.append("No candidate is named, so both arms are the same: this shows how much the job varies.")
        for arm in self.arms:
            servers = mapping(arm.agent.setup.config.get("mcp_servers"))
            lines += [f"The MCP server {name} is started, for its list of tools." for name in servers]
            lines += [f"Not copied: {what}" for what in arm.copy.snapshot.left_out if what.startswith("the MCP")]
        lines += [f"Left out: run {left['run_id']}, because {left['why']}" for left in self.recorded.left_out]
        return [mask(line, keep_ids=True) for line in dict.fromkeys(lines)]

    def to_json(self) -> Json:
        arms = {}
        for arm in self.arms:
            conditions = arm.agent.conditions()
            arms[arm.name] = {key: getattr(conditions, key) for key in ("model", "provider", "hermes_version")}
            arms[arm.name]["isolation"] = conditions.isolation
        return {
            "schema": 1,
            "job": self.recorded.name,
            "profile": self.recorded.profile,
            "changes": self.changes,
            "trials": self.trials,
            "estimated_cost": self.cost,
            "currency": self.currency,
            "judge": self.judge,
            "runs_per_week": self.recorded.runs_per_week,
            "left_out": self.recorded.left_out,
            "arms": arms,
        }


@dataclass(frozen=True)
class Report:
    """A rehearsal that has ended."""

    plan: Plan
    pairs: list[Pair]
    warnings: list[str]
    interrupted: bool

    @cached_property
    def verdict(self) -> Verdict:
        return decide(self.pairs)

    @cached_property
    def figures(self) -> tuple[ArmFigures, ArmFigures]:
        return _figures(self.pairs)

    def rows(self) -> list[list[str]]:
        """Set the arms side by side: each row has a label, the current arm's value and the candidate's."""
        rows = [["model", *(arm.agent.setup.model for arm in self.plan.arms)]]
        if "hermes" in self.plan.changes:
            rows.append(["Hermes", *(arm.agent.install.version or "-" for arm in self.plan.arms)])
        rows.append(["done", *(f"{arm.done} of {arm.trials}" for arm in self.figures)])
        preferred = Counter(pair.preferred for pair in self.pairs if pair.preferred)
        if preferred:
            rows.append(["preferred by the judge", str(preferred["current"]), str(preferred["candidate"])])
        rows.append([f"cost of a trial ({self.plan.currency})", *(words.money(arm.cost) for arm in self.figures)])
        rows.append(["tokens of a trial", *(words.count(arm.tokens and round(arm.tokens)) for arm in self.figures)])
        rows.append(["time of a trial", *(words.span(arm.seconds) for arm in self.figures)])
        for kind in KINDS:
            rows.append([CALL_LABELS[kind], *(str(arm.calls[kind]) for arm in self.figures)])
        return rows

    def notes(self) -> list[str]:
        """List what a reader must know to trust the verdict."""
        notes = [*self.verdict.notes, *self.warnings]
        if len(self.pairs) < len(self.plan.recorded.recordings):
            notes.append(f"It stopped after {len(self.pairs)} of {len(self.plan.recorded.recordings)} pairs.")
        trials = [trial for pair in self.pairs for trial in (pair.current, pair.candidate)]
        notes += [f"Not checked: {entry}" for trial in trials for entry in trial.not_checked]
        refused = Counter(call for trial in trials for call in trial.refused)
        if refused:
            notes.append(f"Not run: {_commonest(refused)}. To let a command run for real, pass it as --allow.")
        unlike = sum(pair.both_done and not pair.is_same_work for pair in self.pairs)
        if unlike:
            notes.append(
                f"Cost and time were not compared in {words.plural(unlike, 'pair')}:"
                " work that was skipped or not run is no saving."
            )
        idle = sum(pair.both_done and pair.current.acted and not pair.candidate.acted for pair in self.pairs)
        if idle:
            notes.append(f"In {words.plural(idle, 'pair')} the candidate only read, where the current arm also acted.")
        if not any(pair.preferred for pair in self.pairs) and self.plan.recorded.expect == Expect():
            notes.append(self._why_quality_is_not_judged())
        if self.verdict.findings.get("cost") == "not_judged":
            notes.append("The cost was not judged, because one model has no price: add it to `prices` in config.yaml.")
        return list(dict.fromkeys(notes))

    def _why_quality_is_not_judged(self) -> str:
        if self.plan.judge:
            return "The quality of the answers was not judged side by side: the judge compared no pair."
        return "The quality of the answers was not judged: there is no judge, and the job has no `expect`."

    def sentence(self) -> str:
        """Sum up in one plain sentence. Cost and time are those of the pairs in which both arms did the same work."""
        current, candidate = self.figures
        if not (current.trials and candidate.trials):
            return "no pair could be tried"
        as_it_is = f"done {current.done} of {current.trials} as it is"
        parts = [f"{as_it_is} and {candidate.done} of {candidate.trials} with the candidate"]
        if (current.done, current.trials) == (candidate.done, candidate.trials):
            parts = [f"done {current.done} of {current.trials} on both"]
        inconclusive = sum(pair.outcome == "inconclusive" for pair in self.pairs)
        if inconclusive:
            parts[0] += f" ({words.plural(inconclusive, 'pair')} inconclusive)"
        on_trust = sum(pair.both_done and bool(pair.candidate.refused) for pair in self.pairs)
        if on_trust:
            parts.append(f"in {words.plural(on_trust, 'pair')} the candidate made calls that were not run")
        if self.verdict.findings["quality"] in ("better", "worse"):
            parts.append(f"the judge finds the candidate's answers {self.verdict.findings['quality']}")
        before, after = _figures([pair for pair in self.pairs if pair.is_same_work])
        differences = [_spending(before, after, self.plan.recorded.runs_per_week), _speed(before, after)]
        if any(differences):
            parts.append(f"the candidate {' and '.join(filter(None, differences))}")
        return "; ".join(parts)

    def to_json(self) -> Json:
        found = self.plan.to_json()
        for arm, figures in zip(self.plan.arms, self.figures, strict=True):
            found["arms"][arm.name] |= asdict(figures)
        return found | {
            "verdict": self.verdict.word,
            "summary": self.sentence(),
            "findings": self.verdict.findings,
            "notes": self.notes(),
            "interrupted": self.interrupted,
            "pairs": [pair.to_json() for pair in self.pairs],
        }

    def save(self, home: Home) -> Path:
        """Write the report as JSON under the home's eval folder, and return its path."""
        folder = home.eval_dir / "rehearsals"
        private_dir(folder)
        path = folder / f"rehearsal-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.json"
        write_json(path, self.to_json())
        return path


def _commonest(calls: Counter[str]) -> str:
    """Name the commonest calls on one line, and count the others."""
    names = [f"`{textwrap.shorten(call, CALL_WIDTH, placeholder=' …')}`" for call, _ in calls.most_common(CALLS_NAMED)]
    if len(calls) > CALLS_NAMED:
        return f"{', '.join(names)} and {len(calls) - CALLS_NAMED} more"
    return ", ".join(names)


def _figures(pairs: list[Pair]) -> tuple[ArmFigures, ArmFigures]:
    return ArmFigures.of([pair.current for pair in pairs]), ArmFigures.of([pair.candidate for pair in pairs])


def _spending(before: ArmFigures, after: ArmFigures, runs_per_week: float | None) -> str | None:
    if before.cost is not None and after.cost is not None and (before.cost or after.cost):
        if math.isclose(before.cost, after.cost, rel_tol=SMALLEST_CHANGE):
            return "costs about the same"
        direction = "less" if after.cost < before.cost else "more"
        if runs_per_week:
            return f"costs {words.money(abs(after.cost - before.cost) * runs_per_week)} {direction} a week"
        return f"costs {words.money(abs(after.cost - before.cost))} {direction} a run"
    if not (before.tokens and after.tokens):
        return None
    if math.isclose(before.tokens, after.tokens, rel_tol=SMALLEST_CHANGE):
        return "uses about as many tokens"
    direction = "fewer" if after.tokens < before.tokens else "more"
    return f"uses {abs(after.tokens / before.tokens - 1):.0%} {direction} tokens"


def _speed(before: ArmFigures, after: ArmFigures) -> str | None:
    if not (before.seconds and after.seconds):
        return None
    ratio = after.seconds / before.seconds
    if 0.8 < ratio < 1.25:
        return "takes about as long"
    if ratio < 1:
        return f"takes {ratio:.0%} of the time"
    return f"takes {ratio:.1f} times as long"
