"""Lay a spectrum out as a table that shows only correct digits."""

import math
from decimal import ROUND_CEILING, Decimal, localcontext

import numpy as np
from flint import arb

from spectral.eigen.methods.estimate import Estimate, Request
from spectral.errors import InputError, require_choice
from spectral.numerics.arithmetic import precision
from spectral.numerics.spaces import SPHERE, Space
from spectral.numerics.unbounded_floats import decimal_context, split_ball, to_decimal
from spectral.tables import Table

MEASURES = {
    "probability": "eigenvalue = E[h(t) P_k(t)], with P_k(1) = 1 and t = <x, x'> for uniform "
    "points on the unit sphere in R^dim (total mass 1).",
    "surface": "eigenvalue = area * E[h(t) P_k(t)], with P_k(1) = 1 and t = <x, x'>: the "
    "operator integrates over the surface of the unit sphere in R^dim.",
}
_ON_CUBE = (
    "eigenvalue = E[h(t) Q_k(t)], with Krawtchouk's Q_k(1) = 1 and t = <x, x'> for uniform points "
    "of the cube {-1, 1}^dim / sqrt(dim). Its degrees end at dim."
)
_COEFFICIENTS = (
    "h = sum of coefficient * P_k = sum of gegenbauer_coefficient * C_k^(dim/2 - 1), "
    "where at dim 2 both are Chebyshev coefficients."
)
_SHARE_DIGITS = 6
_FLOAT_DIGITS = 15


def spectrum_table(
    request: Request,
    found: Estimate,
    *,
    space: Space,
    method: str,
    remarks: list[str],
    coefficients: bool,
    measure: str,
) -> Table:
    """Build the table up to the request's degree. The estimate may run further.

    The error column includes the rounding of the printed value.
    """
    require_choice("measure", measure, MEASURES)
    if space != SPHERE and measure == "surface":
        raise InputError("The cube has no surface measure. Its points have equal probability.")
    kernel, dim, size = request.kernel, request.dim, request.max_degree + 1
    working = (request.digits or 20) + 10
    if request.digits is None:
        values = found.values[:size].decimals()
    else:
        values = [_decimal(ball, working) for ball in found.balls[:size]]
    area = _area(dim, working) if measure == "surface" else Decimal(1)
    counts = space.multiplicities(request.max_degree, dim)
    positions, trace = _positions(found, counts), Decimal(0 if kernel.poles else kernel.trace)
    rows = []
    with localcontext(decimal_context(working)):
        shown = _shown_digits(found, request.digits)
        for degree, (value, count) in enumerate(zip(values, counts, strict=True)):
            rounded = decimal_context(shown[degree]).plus
            printed = rounded(value * area)
            error = _exp(found.log_errors[degree]) * area
            if not value.is_nan():
                error += abs(printed - value * area)
            weight = value * _decimal(arb(count), working)
            share = decimal_context(min(_SHARE_DIGITS, shown[degree])).divide(weight, trace)
            row = {
                "degree": degree,
                "multiplicity": count,
                "eigenvalue": printed,
                "error": _round_up(error),
                "trace_share": share if trace > 0 else None,
                "first_position": positions.get(degree),
                "last_position": positions[degree] + count - 1 if degree in positions else None,
            }
            if measure == "surface":
                # CSV has no notes, so only this column tells a reader which measure it is.
                row["area"] = decimal_context(request.digits or _FLOAT_DIGITS).plus(area)
            if coefficients:
                row["coefficient"] = rounded(weight)
            if coefficients and space == SPHERE:
                raw = value * (2 * degree + dim - 2) / (dim - 2) if dim > 2 else weight
                row["gegenbauer_coefficient"] = rounded(raw)
            rows.append(row)
    notes = [f"{kernel}, dim {dim}, by {method}.", MEASURES[measure]]
    if coefficients:
        notes.append(_COEFFICIENTS if space == SPHERE else "h = sum of coefficient * Q_k.")
    settings = {"kernel": kernel.name, "dim": dim, "digits": request.digits}
    if space != SPHERE:
        notes[1], settings["domain"] = _ON_CUBE, space.name
    return Table.of_rows(rows, *notes, *remarks, **settings, method=method, measure=measure)


def _area(dim: int, digits: int) -> Decimal:
    """Give the area of the unit sphere in R^dim."""
    with precision(4 * digits):
        half = arb(dim) / 2
        return _decimal(2 * arb.pi() ** half / half.gamma(), digits)


def _decimal(ball: arb, digits: int) -> Decimal:
    """Convert a ball's midpoint, of which 4 bits for each digit are enough."""
    if not ball.is_finite():
        return Decimal("nan")
    mantissa, exponent = split_ball(ball)
    excess = max(0, mantissa.bit_length() - 4 * digits)
    return to_decimal(mantissa >> excess, exponent + excess, digits)


def _exp(log: float) -> Decimal:
    """Undo a natural logarithm, at any size."""
    if not math.isfinite(log):
        return Decimal(math.exp(log))
    power, rest = divmod(log / math.log(10), 1)
    return Decimal(10**rest).scaleb(int(power))


def _round_up(error: Decimal) -> Decimal | float:
    context = decimal_context(2)
    context.rounding = ROUND_CEILING
    return context.plus(error) if error.is_finite() else math.inf


def _shown_digits(found: Estimate, digits: int | None) -> list[int]:
    """Count the digits of each value that are known, up to those that were asked for."""
    known = np.floor(np.nan_to_num(-found.log_relative_errors / math.log(10), nan=1))
    # A 13th digit keeps the printed value, and not only the computed one, within 1e-12.
    known = np.where(known == 12, 13, known)
    return list(np.clip(known, 1, digits or _FLOAT_DIGITS).astype(int).tolist())


def _positions(found: Estimate, counts: list[int]) -> dict[int, int]:
    """Find where each degree starts among all eigenvalues, sorted and with multiplicity.

    The list stops at the first degree that is unknown or beyond the table, since that one may
    outrank those left.
    """
    values, logs = found.values, found.values.log()
    logs = np.where(np.isnan(logs), found.log_errors, logs)
    positions, position = {}, 1
    for degree in np.argsort(-logs, kind="stable").tolist():
        if values.mantissa[degree] <= 0:
            continue
        if degree >= len(counts) or np.isnan(values.mantissa[degree]):
            break
        positions[degree], position = position, position + counts[degree]
    return positions
