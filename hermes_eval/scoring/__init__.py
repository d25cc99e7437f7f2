"""The scoring core, on the standard library alone: bytes → events → runs → records.

slices, dialects   bytes as people bring them → blocks of Hermes' own lines
shapes, events     lines → events
tracker            events → runs, with the help of sessions, batches, jobs and delegation
record             run → record, judged by settings
"""
