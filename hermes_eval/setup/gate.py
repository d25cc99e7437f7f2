"""Name the installed gates for status/gates.py."""

from ..timers.gate import DailyGate, daily_gates

__all__ = ["DailyGate", "daily_gates"]
