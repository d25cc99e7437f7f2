"""policy.yaml: reviewing it for hollow rules, and writing new ones."""
