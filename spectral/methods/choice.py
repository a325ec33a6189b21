"""Which method serves which kernel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from spectral.arithmetic import precision
from spectral.errors import InputError, require_choice
from spectral.methods.contour import contour
from spectral.methods.estimate import LOOK_AHEAD, Estimate, Request
from spectral.methods.quadrature import quadrature
from spectral.methods.sampled import sampled
from spectral.methods.series import series
from spectral.support import is_polynomial

METHODS = ("auto", "contour", "series", "quadrature")
Plan = list[tuple[str, Callable[[Request], Estimate]]]


def estimate(request: Request, method: str) -> tuple[Estimate, str]:
    """Run the suitable methods in turn, each up to the highest degree still short of digits."""
    best, used = Estimate.nothing(request.max_degree), []
    for name, run in _plan(request, method):
        short = request.short(best)
        if not request.is_met(best):
            top = min(int(short[-1]) + LOOK_AHEAD, request.max_degree)
            improved = best.improved(run(replace(request, max_degree=top)))
            used += [name] * bool((improved.log_errors < best.log_errors).any())
            best = improved
    return best, " and ".join(dict.fromkeys(used)) or "exact zeros"


def _plan(request: Request, method: str) -> Plan:
    require_choice("method", method, METHODS)
    kernel = request.kernel
    if kernel.sampled:
        if method not in ("auto", "quadrature") or request.digits is not None:
            raise InputError(f"{kernel} can only be sampled in float64. Give it as a formula.")
        return [("float64 quadrature", sampled)]
    has_cuts = kernel.branch_offset is not None and request.digits is None
    if method == "contour" and not has_cuts:
        raise InputError(
            "The contour method works in float64, on the Laplace kernel and on networks with "
            "relu, leaky_relu or abs. Use the method 'auto'."
        )
    named = {"contour": contour, "series": series, "quadrature": quadrature}
    if method != "auto":
        return [(method, named[method])]
    fallback = ("quadrature", quadrature)
    if has_cuts:
        return [("contour", contour), fallback]
    with precision(64):
        if kernel.branch_offset is not None or kernel.kinks():
            return [fallback]
    # Quadrature is at its slowest on a Hermite series, so there the series is given more time.
    plan: Plan = [("series", partial(series, patient=kernel.numerical)), fallback]
    if kernel.numerical or is_polynomial(kernel.support):
        return plan
    if kernel.cost > 2 or not kernel.entire or kernel.splits():
        # Composing power series is slow, and a pole or a narrow feature takes many terms. So a
        # small table of such a kernel is integrated.
        return [("quadrature", partial(quadrature, budget=4e6)), *plan]
    return plan
