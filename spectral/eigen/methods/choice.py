"""Which methods serve which kernel, and in what order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from spectral.eigen.methods.composition import composition
from spectral.eigen.methods.contour import contour
from spectral.eigen.methods.estimate import LOOK_AHEAD, Estimate, Request
from spectral.eigen.methods.quadrature import quadrature
from spectral.eigen.methods.sampled import sampled
from spectral.eigen.methods.series import series
from spectral.eigen.methods.trapezoid import HAS_LONG_DOUBLES, trapezoid
from spectral.errors import InputError, require_choice
from spectral.formulas.support import is_polynomial
from spectral.numerics.arithmetic import precision

METHODS = ("auto", "contour", "series", "quadrature")
_SMALL_TABLE_BUDGET = 4e6
"""The work that quadrature gets, a few seconds, when it is tried ahead of the series."""
_LAYERS_IN_A_SMALL_TABLE = 50
"""A deeper network's budget grows in proportion, since its series would be slower still."""
_DEEPEST_QUICK_SERIES = 2
"""Composing power series is slow beyond this many layers."""


class Attempt(NamedTuple):
    """One method, under the name that a table reports."""

    name: str
    run: Callable[[Request], Estimate]


_CONTOUR = Attempt("contour", contour)
_SERIES = Attempt("series", series)
_QUADRATURE = Attempt("quadrature", quadrature)
_COMPOSITION = Attempt("series", composition)
_TRAPEZOID = Attempt("trapezoid rule", trapezoid)


def estimate(request: Request, method: str) -> tuple[Estimate, str]:
    """Run the suitable methods in turn, each up to the highest degree still short of digits.

    Returns:
        The best value of each degree, and the names of the methods that gave them.
    """
    best = Estimate.nothing(request.max_degree)
    used: list[str] = []
    for attempt in _attempts(request, method):
        if request.is_met(best):
            break
        top = min(int(request.short(best)[-1]) + LOOK_AHEAD, request.max_degree)
        improved = best.improved(attempt.run(replace(request, max_degree=top)))
        if (improved.log_errors < best.log_errors).any() and attempt.name not in used:
            used.append(attempt.name)
        best = improved
    return best, " and ".join(used) or "exact zeros"


def _attempts(request: Request, method: str) -> list[Attempt]:
    """List the methods to try, or refuse one that cannot serve this kernel."""
    require_choice("method", method, METHODS)
    kernel = request.kernel
    if kernel.hints.sampled and kernel.hints.composable:
        if method != "auto" or request.digits is not None:
            raise InputError(
                f"An activation of your own with a kink is known only in float64, so {kernel} "
                "takes no digits and no method."
            )
        if kernel.hints.definite:
            return [_TRAPEZOID, _COMPOSITION]
    if kernel.hints.sampled:
        if method not in ("auto", "quadrature") or request.digits is not None:
            raise InputError(f"{kernel} can only be sampled in float64. Give it as a formula.")
        return [Attempt("float64 quadrature", sampled)]
    if method == "auto":
        return _automatic_attempts(request)
    if method == "contour" and not _contour_applies(request):
        raise InputError(
            "The contour method works in float64, on the Laplace kernel and on networks with "
            "relu, leaky_relu or abs. Use the method 'auto'."
        )
    if method == "series" and _composition_applies(request):
        return [_COMPOSITION, _SERIES]
    return [attempt for attempt in (_CONTOUR, _SERIES, _QUADRATURE) if attempt.name == method]


def _contour_applies(request: Request) -> bool:
    return request.kernel.hints.branch_offset is not None and request.digits is None


def _composition_applies(request: Request) -> bool:
    hints = request.kernel.hints
    return hints.composable and hints.definite and not hints.kinked and request.digits is None


def _automatic_attempts(request: Request) -> list[Attempt]:
    """Put the methods that work in floats first, since they are the quickest."""
    hints, attempts = request.kernel.hints, []
    if _contour_applies(request):
        attempts.append(_CONTOUR)
    is_deep = hints.is_deep and not is_polynomial(request.kernel.support)
    keeps_digits = HAS_LONG_DOUBLES and hints.keeps_gaps and hints.definite
    if is_deep and keeps_digits and request.digits is None:
        attempts.append(_TRAPEZOID)
    if _composition_applies(request):
        attempts.append(_COMPOSITION)
    return [*attempts, *_attempts_in_balls(request)]


def _attempts_in_balls(request: Request) -> list[Attempt]:
    """Put the quickest method first. Quadrature serves every kernel, so it always comes last."""
    kernel, hints = request.kernel, request.kernel.hints
    with precision(64):
        if kernel.poles or hints.kinked or hints.branch_offset is not None or kernel.kinks():
            return [_QUADRATURE]
    if hints.numerical:
        # Quadrature is at its slowest on a Hermite series, so the series gets all its time.
        return [_SERIES, _QUADRATURE]
    attempts = [Attempt("series", partial(series, patient=False)), _QUADRATURE]
    if is_polynomial(kernel.support):
        return attempts
    if hints.cost > _DEEPEST_QUICK_SERIES or not hints.entire or kernel.splits():
        # Depth, a pole or a narrow feature makes the series slow, so a small table is integrated.
        budget = _SMALL_TABLE_BUDGET * max(1, hints.cost / _LAYERS_IN_A_SMALL_TABLE)
        return [Attempt("quadrature", partial(quadrature, budget=budget)), *attempts]
    return attempts
