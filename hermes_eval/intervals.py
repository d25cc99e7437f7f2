"""The confidence interval of a rate, as both `compare` and the eval suites give it."""

import math

Z_95 = 1.959964


def wilson(rate: float, size: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's interval, which stays honest for small samples and rates near 0 or 1."""
    centre, half = rate + z * z / (2 * size), z * math.sqrt(rate * (1 - rate) / size + (z / (2 * size)) ** 2)
    return max(0, (centre - half) / (1 + z * z / size)), min(1, (centre + half) / (1 + z * z / size))
