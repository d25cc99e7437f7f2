"""Read a shell hook's stdin into the event name and the fields that a plugin would get."""

import json
import os
import re
import select
import time

MAX_BYTES = 64 * 2**20
_WAIT_S = 2
_UNREADABLE = object()


def read_event(descriptor: int) -> tuple[str, dict[str, object]]:
    """Read an event's name and fields from a file descriptor.

    If the event is cut off, too large or nested too deeply, only its name and its tool are taken, from its start.
    """
    data = _read(descriptor)
    payload = _parse(data)
    if payload is None:
        head = re.findall(r'"(hook_event_name|tool_name)"\s*:\s*"([^"\\]*)"', data[:1000].decode("utf-8", "replace"))
        payload = {**dict(reversed(head)), "tool_input": _UNREADABLE}
    extra, event = payload.get("extra"), payload.get("hook_event_name")
    fields = dict(extra) if isinstance(extra, dict) else {}
    fields.update(tool_name=payload.get("tool_name"), args=payload.get("tool_input"))
    fields["session_id"] = payload.get("session_id")
    return event if isinstance(event, str) else "pre_tool_call", fields


def _parse(data: bytes | bytearray) -> dict[str, object] | None:
    try:
        payload = json.loads(data.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError, MemoryError):
        return None
    return payload if isinstance(payload, dict) else None


def _read(descriptor: int) -> bytearray:
    """Read up to the end of input or, if the writer keeps the pipe open, up to the end of the event."""
    data = bytearray()
    deadline = time.monotonic() + _WAIT_S
    try:
        while len(data) <= MAX_BYTES and time.monotonic() < deadline:
            if not select.select([descriptor], [], [], 0.2)[0]:
                if data[-20:].rstrip().endswith(b"}") and _parse(data) is not None:
                    break
                continue
            chunk = os.read(descriptor, 2**16)
            if not chunk:
                break
            data += chunk
            if len(chunk) >= 4096:  # a large event that is still flowing gets its time
                deadline = time.monotonic() + _WAIT_S
    except (OSError, MemoryError):
        pass
    return data
