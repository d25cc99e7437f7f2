"""Append each finished run to eval.jsonl exactly once.

Records are written and synced before the state that says they were read, and a record whose `run_id` is stored is
never written again. So the state only saves work: losing it, or dying at any point, costs a second reading.
"""
