"""What runs on a hook: event -> manifest in force -> its entries and their checks -> log line.

These modules load inside Hermes, under another package name, and once for each shell hook process. So their imports
are relative, and only of the cheap parts of the standard library: not typing, pathlib, contextlib or dataclasses.
`parse` is the exception, and is loaded only when the manifest has changed.
"""
