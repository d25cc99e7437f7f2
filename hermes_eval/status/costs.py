"""Give each stored run its cost, and find the costs that `grade` keeps because Hermes will prune them."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from hermes_tool_policy.common.jsonl import JsonObject

from ..hermes.costs import stored_costs
from ..hermes.database import UnreadableStore
from ..pricing import SOURCE_WORDS, HermesCost, ModelCost, Pricing, RunCost, Source
from ..record import ModelUsage
from ..store import StoredRun
from ..store.facts import COST, GRADED, Fact, JobKey
from ..store.run import METRIC_INDEX, mapping, number
from ..store.selection import start
from ..store.times import DAY
from .snapshot import Snapshot

_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_token_values = itemgetter(*(METRIC_INDEX[name] for name in _TOKENS))

CostsByRun = dict[str, dict[str, HermesCost]]  # by run id, and then by model


@dataclass
class Costs:
    """The costs of the runs of one question. It is false if nothing gives any price."""

    pricing: Pricing
    from_hermes: CostsByRun
    notes: list[str]  # a sentence for each of Hermes' stores that could not be read

    def __bool__(self) -> bool:
        return self.pricing.has_prices or bool(self.from_hermes)

    def of(self, run: StoredRun) -> RunCost:
        """Return what a run cost, model by model."""
        return self.pricing.cost(_usage_record(run), self.from_hermes.get(run.run_id or ""))

    def of_all(self, model_names: tuple[str, ...], runs: Sequence[StoredRun]) -> list[RunCost]:
        """Return the costs of runs that all used these models, to be summed up.

        If that is one model, like runs come as one sum, which is much quicker than a cost for each.
        """
        if len(model_names) != 1:
            return [self.of(run) for run in runs]
        (model,) = model_names
        costs = []
        log_only = []  # the tokens of the runs of which Hermes says nothing
        amounts: dict[Source, list[float]] = defaultdict(list)  # of the other runs
        for run in runs:
            tokens = _token_values(run.values)
            if not tokens[0] or tokens[1] is None:
                costs.append(self.of(run))
            elif run.run_id not in self.from_hermes:
                log_only.append(tokens)
            else:
                part = self.pricing.model_cost(model, _as_usage(*tokens), self.from_hermes[run.run_id].get(model))
                if part.amount is None or part.source is None:
                    costs.append(RunCost({model: part}))
                else:
                    amounts[part.source].append(part.amount)
        if log_only:  # prices are linear, so the sum of the tokens gives the sum of the costs
            sums = [sum(filter(None, column)) for column in zip(*log_only, strict=True)]
            costs.append(RunCost({model: self.pricing.model_cost(model, _as_usage(*sums), None)}, len(log_only)))
        for source, its_amounts in amounts.items():
            costs.append(RunCost({model: ModelCost(math.fsum(its_amounts), source)}, len(its_amounts)))
        return costs


def _as_usage(input_tokens: int, output_tokens: int, cached: int | None, written: int | None) -> ModelUsage:
    return {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cached_tokens": cached or 0,
        "cache_write_tokens": written,
    }


def read_costs(snapshot: Snapshot, runs: Sequence[StoredRun]) -> Costs:
    """Return the costs of these runs: the ones that `grade` has kept, and Hermes' own for runs that it has not seen."""
    config = snapshot.config
    kept = _kept_costs(snapshot, runs)
    new, notes = _new_costs(snapshot, runs, kept)
    return Costs(Pricing(config.prices, config.currency), kept | new, notes)


def new_cost_facts(snapshot: Snapshot) -> list[Fact]:
    """Return a fact for each run whose cost Hermes knows, and attempts.jsonl does not."""
    runs = snapshot.store.history
    new, _ = _new_costs(snapshot, runs, _kept_costs(snapshot, runs))
    facts = []
    for run in runs:
        if run.run_id in new:
            models = {model: cost._asdict() for model, cost in new[run.run_id].items()}
            details = {"input_tokens": run.metric("input_tokens"), "models": models}
            job = JobKey.of(*run.labels.job, run.labels.job_id, run.card_id)
            facts.append(Fact(COST, run.run_id, job, start(run), details))
    return facts


def _kept_costs(snapshot: Snapshot, runs: Sequence[StoredRun]) -> CostsByRun:
    """Read the runs' facts. A fact is outdated if a late line of the log has given its run further tokens."""
    details_of = snapshot.store.archive.cost_details(run.run_id for run in runs)
    kept: CostsByRun = {}
    if not details_of:
        return kept
    for run in runs:
        details = details_of.get(run.run_id or "")
        if run.run_id and details and details.get("input_tokens") == run.metric("input_tokens"):
            kept[run.run_id] = _costs_in(details)
    return kept


def _costs_in(details: JsonObject) -> dict[str, HermesCost]:
    """Read the costs in a fact's details by model. One that someone has edited out of shape is left out."""
    costs = {}
    for model, fields in mapping(details.get("models")).items():
        with contextlib.suppress(KeyError, TypeError):
            if fields["source"] in SOURCE_WORDS:
                written = int(number(fields["cache_write_tokens"]) or 0)
                costs[model] = HermesCost(number(fields["usd"]), fields["source"], written)
    return costs


def _new_costs(snapshot: Snapshot, runs: Sequence[StoredRun], kept: CostsByRun) -> tuple[CostsByRun, list[str]]:
    """Ask Hermes' stores for the runs that have no fact yet, and name the stores that could not be read."""
    home, own_store = snapshot.selection.home, snapshot.store.archive.own_store
    if not snapshot.config.hermes_stores or own_store is None:
        return {}, []
    state_dbs = {name: folder / "state.db" for name, folder in home.all_profiles().items()}
    state_dbs = {name: path for name, path in state_dbs.items() if path.exists()}
    if not state_dbs:
        return {}, []
    try:
        since = (home.eval_dir / GRADED).stat().st_mtime - DAY  # for an earlier run, passes have found nothing
    except OSError:
        since = 0

    open_sessions = {run.session_id for run in runs if run.run_id not in kept and start(run) >= since}
    by_profile = defaultdict(list)
    for run in runs:
        if run.session_id in open_sessions and run.labels.store == own_store:
            by_profile[run.labels.job[0]].append(run)
    found: CostsByRun = {}
    notes = []
    for profile in by_profile.keys() & state_dbs.keys():
        records = [_usage_record(run) for run in by_profile[profile]]
        try:
            found |= stored_costs(state_dbs[profile], records, kept)
        except UnreadableStore as error:
            notes.append(f"Cannot read {error.path}: {error.why}. The latest costs may be missing.")
    return {run_id: costs for run_id, costs in found.items() if _says_anything(costs)}, notes


def _says_anything(costs: dict[str, HermesCost]) -> bool:
    return any(cost.usd is not None or cost.cache_write_tokens for cost in costs.values())


def _usage_record(run: StoredRun) -> JsonObject:
    """Return the keys of a run's record that its cost depends on. The index has them all if it used one model."""
    record: JsonObject = {
        "run_id": run.run_id,
        "session_id": run.session_id,
        "later_session_ids": run.later_session_ids,
        "kind": "review" if run.labels.review else None,
        "models": list(run.labels.models),
    }
    for name in _TOKENS:
        record[name] = run.metric(name)
    if len(run.labels.models) > 1:
        record["usage"] = run.record().get("usage")
    return record
