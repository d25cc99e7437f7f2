"""Alerts that arrive: which problems are due, their message, and its delivery."""
