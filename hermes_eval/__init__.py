"""Score Hermes Agent runs from their log."""
