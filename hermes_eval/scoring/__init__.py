"""The scoring core, on the standard library alone: bytes → events → runs → records.

slices, dialects   bytes as people bring them → blocks of Hermes' own lines
shapes, events     lines → events
tracking           events → runs
record             run → record, judged by settings
"""
