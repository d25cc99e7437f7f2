"""Read eval.jsonl, or the stores of several hosts, into checked runs and pick among them."""

from .reading import Store, load
from .run import Run
from .selection import Selection

__all__ = ["Run", "Selection", "Store", "load"]
