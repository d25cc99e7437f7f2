"""Score Hermes Agent runs from their log. The names in `__all__` are the whole public Python API of this package."""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .scoring.score import score_files, score_text
    from .scoring.settings import AgentType, Expect, Limits, Settings
    from .suites import final_state, grader

__all__ = ["AgentType", "Expect", "Limits", "Settings", "final_state", "grader", "score_files", "score_text"]

# Imported on first use, so that each command loads only what it needs.
_MODULES = {
    **dict.fromkeys(("AgentType", "Expect", "Limits", "Settings"), ".scoring.settings"),
    **dict.fromkeys(("score_files", "score_text"), ".scoring.score"),
    **dict.fromkeys(("final_state", "grader"), ".suites"),
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
