"""Decide from what an agent did and said whether it did its job. Production, suites and rehearsals share this."""
