"""Answers from the stored runs. Each is plain data, which the terminal, `--json` and the panel show alike."""
