"""The masker on texts that are made to slow it down: four times the text may take about four times as long."""

import time
from functools import partial

from hermes_tool_policy.common.masking import mask, remember_secrets
from hermes_tool_policy.common.secret_shapes import SHAPES

from .measure import finish, median_times, report

LENGTH = 10_000
ROUNDS = 3
FILLERS = ("a", "a1", "A/", "1", " ", "\n", "\\", '"', "'", "-", "$")


def hard_texts(length: int) -> dict[str, str]:
    """Make texts in which each row's pattern starts again and again, or starts once and never ends."""
    texts = {}
    for shape in SHAPES:
        start = shape.sample.partition("«")[0]
        hints = f"{shape.hints[0]} {shape.second_hints[0]} "  # so that the row is tried
        for piece in (start, start[:-2] or start):
            texts[f"{piece!r} repeated"] = hints + piece * (length // len(piece))
    every_hint = " ".join(shape.sample for shape in SHAPES if "BEGIN" not in shape.sample)
    for filler in FILLERS:
        texts[f"{filler!r} repeated"] = f"{every_hint} password={filler * (length // len(filler))}"
    return texts


def main() -> None:
    remember_secrets(["a" * 40 + "b"])
    short, long = hard_texts(LENGTH), hard_texts(4 * LENGTH)
    growth, seconds = {}, {}
    for name in short:
        rivals = [partial(mask, short[name]), partial(mask, long[name])]
        before, seconds[name] = median_times(rivals, ROUNDS, time.process_time)
        growth[name] = seconds[name] / before
    worst = max(growth, key=growth.__getitem__)
    slowest = max(seconds.values()) / (4 * LENGTH) * 1e6
    detail = f"worst of {len(growth)} texts: {worst}; the slowest takes {slowest:.1f} µs a character"
    report("masking four times the text, over the time before", growth[worst], detail, at_most=6)


if __name__ == "__main__":
    main()
    finish()
