"""The scoring core, on the standard library alone: bytes → events → runs → records.

files, reader, dialects   bytes as people bring them → blocks of Hermes' own lines
shapes, events            lines → events
tracker                   events → runs
recorder                  run → record, judged by settings
"""
