"""A per-profile tool policy and API observers for Hermes Agent, run as hooks."""

__version__ = "0.2.0"
