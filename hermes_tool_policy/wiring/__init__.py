"""Connect the hook to a profile, and disconnect it: Hermes' config.yaml, its approvals and the plugin's loader."""
