"""Read eval.jsonl, or the stores of several hosts, into checked runs and pick among them."""

from .reading import Skipped, Store, load
from .run import StoredRun
from .selection import Selection

__all__ = ["Selection", "Skipped", "Store", "StoredRun", "load"]
