"""What a check of the doctor found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of the doctor's report. Only a `problem` makes it exit 1."""

    level: Literal["ok", "note", "problem"]
    topic: str
    text: str
