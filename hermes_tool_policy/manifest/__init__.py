"""Review a manifest for rules that do not hold, run its tests, and write a new one from a preset."""
