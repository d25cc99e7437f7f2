"""Rehearsals: the real runs of a job, played to the profile as it is and to a candidate, and a verdict."""
