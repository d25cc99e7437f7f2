"""Mask a stored record by today's rules. An earlier release knew fewer forms of secret, and no value from `.env`."""

from typing import Any

from hermes_tool_policy.common.masking import mask

_TEXT_KEYS = ("job_name", "end_reason")
_ERROR_KEYS = ("text", "message")
_CRON = "cron:"


def mask_record(record: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a record in which the texts that came from Hermes are masked. Other values stay as they are."""
    masked = _mask_keys(record, _TEXT_KEYS)
    agent_type = record.get("agent_type")
    if isinstance(agent_type, str) and agent_type.startswith(_CRON):
        masked["agent_type"] = _CRON + mask(agent_type.removeprefix(_CRON))
    errors = record.get("errors")
    if errors and isinstance(errors, list):
        masked["errors"] = [_mask_keys(error, _ERROR_KEYS) if isinstance(error, dict) else error for error in errors]
    return masked


def _mask_keys(fields: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    masked = fields.copy()
    for key in keys:
        value = fields.get(key)
        if isinstance(value, str):
            masked[key] = mask(value)
    return masked
