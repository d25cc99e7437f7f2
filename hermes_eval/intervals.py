"""The confidence interval of a rate, as both `compare` and the eval suites give it."""

import math

Z_95 = 1.959964


def wilson(rate: float, size: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's interval for a rate seen in `size` runs. It holds for small samples and rates near 0 or 1."""
    centre = rate + z * z / (2 * size)
    half_width = z * math.sqrt(rate * (1 - rate) / size + (z / (2 * size)) ** 2)
    scale = 1 + z * z / size
    return max(0, (centre - half_width) / scale), min(1, (centre + half_width) / scale)
