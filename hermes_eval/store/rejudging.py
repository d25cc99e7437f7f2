"""Apply today's config.yaml to a record that was scored under an earlier one, so that an edit needs no `rescore`."""

from hermes_tool_policy.common.jsonl import JsonObject

from ..scoring.settings import Settings
from ..scoring.verdict import rejudge

_DEFAULTS = Settings()


def judged_by(settings: Settings | None, record: JsonObject) -> JsonObject:
    """Return the record with the agent type and verdict that the settings give it; the same object if they agree.

    A record that does not say by which limits it was judged is taken to have been judged by the default ones.
    """
    if settings is None or ("limits" not in record and settings == _DEFAULTS):
        return record
    try:
        judged = rejudge(record, settings)
    except ValueError:  # someone edited it, so its own verdict is the best that there is
        return record
    has_same_rules = judged["limits"] == record.get("limits", _DEFAULTS.limits._asdict())
    has_same_rules = has_same_rules and judged["unmet"] == record.get("unmet", [])
    if not has_same_rules:
        return judged
    if judged["agent_type"] != record.get("agent_type"):
        return record | {"agent_type": judged["agent_type"]}
    return record
