"""Lay a spectrum out as a table that shows only correct digits."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, Decimal, localcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import arb

from spectral.arithmetic import precision
from spectral.errors import require_choice
from spectral.sphere import multiplicities
from spectral.tables import Table
from spectral.wide import decimal_context, split_ball, to_decimal

if TYPE_CHECKING:
    from spectral.spectra import Spectrum

MEASURES = {
    "probability": "eigenvalue = E[h(t) P_k(t)], with P_k(1) = 1 and t = <x, x'> for uniform "
    "points on the unit sphere in R^dim (total mass 1).",
    "surface": "eigenvalue = area * E[h(t) P_k(t)], with P_k(1) = 1 and t = <x, x'>: the "
    "operator integrates over the surface of the unit sphere in R^dim.",
}
_COEFFICIENTS = (
    "h = sum of coefficient * P_k = sum of gegenbauer_coefficient * C_k^(dim/2 - 1), "
    "where at dim 2 both are Chebyshev coefficients."
)


def spectrum_table(spectrum: Spectrum, *, coefficients: bool, measure: str) -> Table:
    """Build the table. Its error column includes the rounding of the printed value."""
    require_choice("measure", measure, MEASURES)
    dim, working = spectrum.dim, (spectrum.digits or 20) + 10
    if spectrum.digits is None:
        values = spectrum.values.decimals()
    else:
        balls = spectrum.estimate.balls[: spectrum.max_degree + 1]
        values = [_decimal(ball, working) for ball in balls]
    with precision(4 * working):
        half = arb(dim) / 2
        area = _decimal(2 * arb.pi() ** half / half.gamma(), working) if measure == "surface" else 1
    positions, trace = _positions(spectrum), Decimal(spectrum.kernel.trace)
    rows = []
    with localcontext(decimal_context(working)):
        shown = _shown_digits(spectrum)
        for degree, (value, count) in enumerate(zip(values, spectrum.multiplicities, strict=True)):
            rounded = decimal_context(shown[degree]).plus
            printed = rounded(value * area)
            error = _exp(spectrum.log_errors[degree]) * area
            error += 0 if value.is_nan() else abs(printed - value * area)
            weight = value * _decimal(arb(count), working)
            row = {
                "degree": degree,
                "multiplicity": count,
                "eigenvalue": printed,
                "error": _round_up(error),
                "trace_share": decimal_context(min(6, shown[degree])).divide(weight, trace)
                if trace > 0
                else None,
                "first_position": positions.get(degree),
                "last_position": positions[degree] + count - 1 if degree in positions else None,
            }
            if coefficients:
                raw = value * (2 * degree + dim - 2) / (dim - 2) if dim > 2 else weight
                row |= {"coefficient": rounded(weight), "gegenbauer_coefficient": rounded(raw)}
            rows.append(row)
    notes = [f"{spectrum.kernel}, dim {dim}, by {spectrum.method}.", MEASURES[measure]]
    notes += [_COEFFICIENTS] * coefficients + spectrum.remarks()
    settings = {"kernel": spectrum.kernel.name, "dim": dim, "digits": spectrum.digits}
    return Table.of_rows(rows, *notes, **settings, method=spectrum.method, measure=measure)


def _decimal(ball: arb, digits: int) -> Decimal:
    if not ball.is_finite():
        return Decimal("nan")
    mantissa, exponent = split_ball(ball)
    excess = max(0, mantissa.bit_length() - 4 * digits)
    return to_decimal(mantissa >> excess, exponent + excess, digits)


def _exp(log: float) -> Decimal:
    if not math.isfinite(log):
        return Decimal(math.exp(log))
    power, rest = divmod(log / math.log(10), 1)
    return Decimal(10**rest).scaleb(int(power))


def _round_up(error: Decimal) -> Any:
    context = decimal_context(2)
    context.rounding = ROUND_CEILING
    return context.plus(error) if error.is_finite() else math.inf


def _shown_digits(spectrum: Spectrum) -> list[int]:
    log_errors = spectrum.estimate.log_relative_errors[: spectrum.max_degree + 1]
    known = np.floor(np.nan_to_num(-log_errors / math.log(10), nan=1))
    # A 13th digit keeps the printed value, and not only the computed one, within 1e-12.
    known = np.where(known == 12, 13, known)
    return list(np.clip(known, 1, spectrum.digits or 15).astype(int).tolist())


def _positions(spectrum: Spectrum) -> dict[int, int]:
    """Find where each degree starts among all eigenvalues, sorted and with multiplicity.

    The list stops at the first degree beyond the table, which may outrank those left.
    """
    values, logs = spectrum.estimate.values, spectrum.estimate.values.log()
    logs = np.where(np.isnan(logs), spectrum.estimate.log_errors, logs)
    counts = multiplicities(spectrum.max_degree, dim=spectrum.dim)
    positions, position = {}, 1
    for degree in np.argsort(-logs, kind="stable").tolist():
        if values.mantissa[degree] <= 0:
            continue
        if degree > spectrum.max_degree or np.isnan(values.mantissa[degree]):
            break
        positions[degree], position = position, position + counts[degree]
    return positions
