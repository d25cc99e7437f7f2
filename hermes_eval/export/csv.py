"""Write runs as CSV that a spreadsheet shows and never executes."""

import csv
import io
from collections.abc import Iterable

import orjson

from hermes_tool_policy.common.commands import printable

from ..record import METRICS_BY_NAME
from ..status.costs import Costs
from ..store import StoredRun
from ..store.run import spelt_number

# These keep their places, since formulas refer to them. A further metric gets a column at the end.
_FIXED_COLUMNS = """
    run_id session_id profile host platform agent_type status started_at ended_at wall_s result outcome end_reason
    failed failed_reasons degraded degraded_reasons hard_stopped interrupted api_calls api_errors tool_calls tool_errors
    repeats tools peak_context_tokens input_tokens output_tokens cached_tokens latency_s max_latency_s models provider
    cost job_id card_id regressions errors notes
"""
COLUMNS = list(dict.fromkeys([*_FIXED_COLUMNS.split(), *METRICS_BY_NAME]))


def render(runs: Iterable[StoredRun], costs: Costs) -> str:
    """Return a header and one row for each run. A value that is not known is an empty cell."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(COLUMNS)
    for run in runs:
        cost = costs.of(run).amount if costs else None
        record = run.record() | {"result": run.labels.result, "cost": cost and round(cost, 9)}
        record |= {name: spelt_number(record.get(name)) for name in METRICS_BY_NAME}
        writer.writerow([_cell(record.get(column)) for column in COLUMNS])
    return output.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    if isinstance(value, bool | list | dict):
        value = orjson.dumps(value).decode()
    if not isinstance(value, str):
        return value
    text = "\n".join(map(printable, value.split("\n")))
    return f"'{text}" if value.lstrip().startswith(("=", "+", "-", "@")) else text
