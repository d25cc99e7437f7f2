"""Decide whether each job got done, and derive the problems that a person should act on."""
