"""Follow interleaved events, and add each to its run.

tracker                        takes the events and hands them on
turns, requests, tools, cron   one function for each event, named like it
context, sessions, jobs        what is open, and how a line finds its run
owners, batches, kinds         the guesses: whose line is this, and what kind of run
"""
