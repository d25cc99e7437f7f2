"""Find the single API calls of stored runs, of which a record has only the sums."""

from collections import defaultdict
from collections.abc import Sequence

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..collector.logfiles import log_paths
from ..scoring.run import ApiCall
from ..scoring.timeline import logged_api_calls
from ..store.hooks import profile_dirs, replies_of
from ..store.run import StoredRun, moment, number, text


def api_calls_of(home: Home, runs: Sequence[StoredRun]) -> dict[StoredRun, list[ApiCall]]:
    """Find each run's API calls in agent.log, or else in metrics.jsonl, if they add up to its record."""
    logged: dict[str | None, list[ApiCall]] = {}
    profiles = {run.labels.job[0] for run in runs}
    for profile, folder in profile_dirs(home).items():
        if profile in profiles:
            logged |= logged_api_calls(log_paths(folder))
    hooked = _hooked_api_calls(home, runs)
    found = {}
    for run in runs:
        for calls in (logged.get(run.run_id), hooked.get(run)):
            if calls and _add_up(calls, run):
                found[run] = calls
                break
    return found


def _hooked_api_calls(home: Home, runs: Sequence[StoredRun]) -> dict[StoredRun, list[ApiCall]]:
    found = defaultdict(list)
    for run, line in replies_of(home, runs):
        at, model = moment(line.get("ts")), text(line.get("model"))
        read, written = number(line.get("prompt_tokens")), number(line.get("output_tokens"))
        if run.at is None or at is None or model is None or read is None or written is None:
            continue
        call = ApiCall(
            offset_s=at - run.at,
            duration_s=number(line.get("api_duration")) or 0,
            model=mask(model),
            provider=text(line.get("provider")),
            input_tokens=int(read),
            output_tokens=int(written),
            cached_tokens=int(number(line.get("cache_read_tokens")) or 0),
        )
        found[run].append(call)
    return found


def _add_up(calls: list[ApiCall], run: StoredRun) -> bool:
    read = sum(call.input_tokens for call in calls)
    written = sum(call.output_tokens for call in calls)
    return (read, written) == (run.metric("input_tokens"), run.metric("output_tokens"))
