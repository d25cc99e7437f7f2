"""Score Hermes Agent runs from their log. The names in `__all__` are the whole public Python API of this package."""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .scoring.score import score_files, score_text
    from .scoring.settings import AgentType, Limits, Settings
    from .suites import grader

__all__ = ["AgentType", "Limits", "Settings", "grader", "score_files", "score_text"]

# Imported on first use, so that each command loads only what it needs.
_MODULES = {"score_files": ".scoring.score", "score_text": ".scoring.score", "grader": ".suites"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES.get(name, ".scoring.settings"), __name__), name)
