"""Eval suites: definitions → trials of real Hermes → graders → report and gate."""

from .registry import final_state, grader

__all__ = ["final_state", "grader"]
