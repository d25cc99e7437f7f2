"""Answers from the stored runs. Each is a dataclass whose fields are its JSON keys, with times in ISO 8601."""
