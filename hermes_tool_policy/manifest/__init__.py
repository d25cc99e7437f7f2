"""policy.yaml: reading it, reviewing it for hollow rules, and writing new ones."""
