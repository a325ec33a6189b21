"""Round an estimate so that it shows no digit that its error leaves open."""

import math
from decimal import Decimal


def known_digits(value: float, error: float) -> Decimal | float:
    """Round to the place of the error's first digit. An exact value is passed through.

    >>> str(known_digits(0.683471, 0.004)), known_digits(0.683471, 0)
    ('0.683', 0.683471)
    """
    if error == 0 or not math.isfinite(value):
        return value
    if not error < abs(value):
        return math.nan
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 1
    return Decimal(f"{value:.{min(digits, 6) - 1}e}")


def brief_error(error: float) -> float:
    """Round a standard error to the two digits that are worth showing."""
    return float(f"{error:.2g}")
