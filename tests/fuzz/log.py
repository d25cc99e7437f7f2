"""No bytes make the scorer raise or hang, and every record is one that can be stored."""

import atheris
import orjson

with atheris.instrument_imports(include=["hermes_eval"]):
    from hermes_eval import AgentType, Settings, score_text

from tests.fuzz import fuzz
from tests.support.logs import CASES

SETTINGS = Settings(agent_types=(AgentType("typed", {"prompt": "kanban"}),))


def score(data):
    records = score_text(data, settings=SETTINGS, tz="Europe/Berlin")
    assert records
    for record in orjson.loads(orjson.dumps(records)):
        assert (record["tool_errors"] or 0) <= (record["tool_calls"] or 0)
        assert record["status"] == "complete" or record["notes"]
        assert record["wall_s"] is None or record["wall_s"] >= 0


if __name__ == "__main__":
    fuzz("log", score, (path.read_bytes() for path in CASES.values()))
