"""Wording that the messages of both programs share."""


def counted(number: int, noun: str) -> str:
    """`1 run`, `2 runs`."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
