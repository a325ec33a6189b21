"""A kernel's eigenvalues by degree, each with its error."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from flint import arb
from numpy.typing import ArrayLike
lazy import mpmath

from spectral import limits
from spectral.arrays import Array
from spectral.eigen.cube import on_cube
from spectral.eigen.methods.choice import estimate
from spectral.eigen.methods.estimate import EPS, LOOK_AHEAD, Estimate, Request
from spectral.eigen.spectrum_table import spectrum_table
from spectral.errors import AccuracyWarning, InputError
from spectral.kernels.base import Kernel
from spectral.kernels.named import KernelLike, as_kernel
from spectral.numerics.spaces import SPHERE, Space, read_space
from spectral.numerics.unbounded_floats import UnboundedFloats, split_ball
from spectral.runtime.heartbeat import heartbeat
from spectral.tables import Table, Tabular

_WORST_SHOWN_ERROR = 0.1
"""A value with a larger relative error has no correct digit."""


@dataclass(frozen=True, repr=False)
class Spectrum(Tabular):
    """β_k = E[h(t) P_k(t)] for k = 0 to max_degree, under the uniform measure of mass 1.

    A value with no correct digit is NaN. `estimate` runs two degrees further, so that sorted
    positions can allow for what lies beyond the table.

    Attributes:
        kernel: The kernel h.
        dim: The ambient dimension. Points are unit vectors in R^dim.
        max_degree: The highest degree.
        digits: The correct digits that were asked for, or None for 12 in float64.
        method: The methods that gave the values.
        estimate: The values and their errors, as the methods returned them.
        space: The sphere or the cube. On the cube, P_k is Krawtchouk's polynomial.
    """

    kernel: Kernel
    dim: int
    max_degree: int
    digits: int | None
    method: str
    estimate: Estimate
    space: Space = SPHERE

    @property
    def values(self) -> UnboundedFloats:
        """The eigenvalues, with no limit on their range."""
        return self.estimate.values[: self.max_degree + 1]

    @cached_property
    def eigenvalues(self) -> Array:
        """float64, where values below 1e-308 round to 0; or mpmath numbers, with `digits`."""
        if self.digits is None:
            return self.values.floats()
        with mpmath.workdps(self.digits + 5):
            balls = self.estimate.balls[: self.max_degree + 1]
            return np.array([mpmath.mpf(split_ball(b) if b.is_finite() else "nan") for b in balls])

    @property
    def log_eigenvalues(self) -> Array:
        """The natural logarithm of each |β_k|, at any size."""
        return self.values.log()

    @property
    def log_errors(self) -> Array:
        """The natural logarithm of each absolute error."""
        return self.estimate.log_errors[: self.max_degree + 1]

    @property
    def errors(self) -> Array:
        """The absolute errors, as float64."""
        return np.asarray(np.exp(self.log_errors))

    @property
    def relative_errors(self) -> Array:
        """Each error over its eigenvalue: 0 for an exact zero, NaN where there is no value."""
        return np.asarray(np.exp(self.estimate.log_relative_errors[: self.max_degree + 1]))

    @cached_property
    def multiplicities(self) -> list[int]:
        """The exact number of harmonics of each degree."""
        return self.space.multiplicities(self.max_degree, self.dim)

    @cached_property
    def traces(self) -> Array:
        """β_k·N_k, the coefficient of P_k in the kernel. These add up to h(1)."""
        return (self.values * UnboundedFloats.of_balls(map(arb, self.multiplicities))).floats()

    @property
    def indefinite(self) -> bool:
        """Whether any eigenvalue in the table is negative."""
        return bool(np.any(self.values.mantissa < 0))

    @property
    def inaccurate_degrees(self) -> list[int]:
        """The degrees that have fewer correct digits than were asked for."""
        short = self._request.short(self.estimate)
        return [degree for degree in short.tolist() if degree <= self.max_degree]

    @property
    def _request(self) -> Request:
        return Request(self.kernel, self.dim, self.max_degree, self.digits)

    def remarks(self) -> list[str]:
        """State what a reader of the numbers must know.

        Returns:
            Whole sentences, which `table` adds to its notes.
        """
        remarks = []
        for pole in self.kernel.poles[:1]:
            remarks.append(
                f"The kernel has no finite value at t = {pole.place:.3g}, so it has no trace "
                "shares and no learning curve."
            )
        if self.indefinite:
            first = int(np.argmax(self.values.mantissa < 0))
            remarks.append(f"The kernel is indefinite: degree {first} has a negative eigenvalue.")
        if short := self.inaccurate_degrees:
            remarks.append(
                f"{len(short)} eigenvalue(s), from degree {short[0]}, could not be computed to "
                f"{self.digits or 12} digits. Their errors say how much is known, and a value "
                "with no correct digit is left out."
            )
        return remarks

    def truncated_kernel(self, cosines: ArrayLike) -> Array:
        """Evaluate the expansion Σ β_k N_k P_k(t), cut off after max_degree.

        Args:
            cosines: The values of t. On the cube each counts as the nearest that points have.

        Returns:
            The sum, in the shape of the cosines.
        """
        polynomials = self.space.polynomials(cosines, self.max_degree, self.dim)
        return np.asarray(sum(map(np.multiply, self.traces, polynomials, strict=True)))

    def table(self, *, coefficients: bool = False, measure: str = "probability") -> Table:
        """Lay out the values, with only their correct digits.

        Args:
            coefficients: Whether to add the coefficients of the Gegenbauer expansion.
            measure: "probability", or "surface" to multiply the values by the sphere's area.

        Returns:
            A table with one row for each degree.
        """
        return spectrum_table(
            self._request,
            self.estimate,
            space=self.space,
            method=self.method,
            remarks=self.remarks(),
            coefficients=coefficients,
            measure=measure,
        )


def spectrum(
    kernel: KernelLike,
    *,
    dim: int,
    max_degree: int,
    digits: int | None = None,
    method: str = "auto",
    progress: bool = True,
    domain: str = "sphere",
) -> Spectrum:
    """Compute a kernel's eigenvalues on the sphere or the cube, each to 12 digits or to `digits`.

    Args:
        kernel: A `Kernel`, a name such as "laplace(0.5)", or a function of the cosine t as text,
            a SymPy expression or a Python function.
        dim: The ambient dimension.
        max_degree: The highest harmonic degree.
        digits: The correct digits to reach. The eigenvalues are then mpmath numbers.
        method: "auto", "contour", "series" or "quadrature".
        progress: Whether work that takes over two seconds shows its stage on standard error.
        domain: "sphere" for S^(dim-1), or "cube" for {±1/√dim}^dim. The cube has no degree above
            `dim`, so its spectrum ends there at the latest, and it has only one method.

    Returns:
        The eigenvalues by degree, with their errors and multiplicities. If any falls short of
        the digits, there is also an `AccuracyWarning`.

    >>> spectrum("t^2", dim=4, max_degree=3).eigenvalues.round(6).tolist()
    [0.25, 0.0, 0.083333, 0.0]
    """
    kernel, dim = as_kernel(kernel), limits.require_dim(dim)
    max_degree = limits.require_integer("max_degree", max_degree, 0, limits.DEGREE)
    if digits is not None:
        digits = limits.require_integer("digits", digits, 1, limits.DIGITS)
    space, request = read_space(domain), Request(kernel, dim, max_degree + LOOK_AHEAD, digits)
    if space == SPHERE:
        kernel.require_integrable(dim)
    elif method != "auto":
        raise InputError("The cube's eigenvalues are finite sums, so there is no method to choose.")
    else:
        max_degree = min(max_degree, dim)
        request = replace(request, max_degree=min(request.max_degree, dim))
    with heartbeat(f"Eigenvalues in dim {dim}", shown=progress):
        found, used = estimate(request, method) if space == SPHERE else on_cube(request)
    if np.all(found.log_errors == np.inf) and len(request.short(found)):
        raise InputError(
            f"The method {method!r} cannot reach these eigenvalues of {kernel} within its work "
            "limit. Lower max_degree, digits or depth"
            + ("." if method == "auto" else ", or use 'auto'.")
        )
    result = Spectrum(kernel, dim, max_degree, digits, used, _withhold_noise(found, request), space)
    if result.inaccurate_degrees:
        warnings.warn(result.remarks()[-1], AccuracyWarning, stacklevel=2)
    return result


def _withhold_noise(found: Estimate, request: Request) -> Estimate:
    """Write exact zeros as 0, and values that have no correct digit as NaN."""
    zeros = request.kernel.support.zeros(request.max_degree)
    noise = ~(found.log_relative_errors < math.log(_WORST_SHOWN_ERROR))
    values, log_errors = found.values, found.log_errors
    if request.digits is None:
        log_rounding = np.nan_to_num(values.log(), neginf=-np.inf) + math.log(EPS)
        log_errors = np.logaddexp(log_errors, log_rounding)
    # A withheld value is at most 10 errors from 0, so the eigenvalue is at most 11.
    log_bounds = found.log_errors + math.log(1 / _WORST_SHOWN_ERROR + 1)
    log_errors = np.where(zeros, -np.inf, np.where(noise, log_bounds, log_errors))
    mantissa = np.where(zeros, 0.0, np.where(noise, np.nan, values.mantissa))
    balls = np.where(zeros, arb(0), np.where(noise, arb("nan"), found.balls))
    return Estimate(UnboundedFloats(mantissa, values.exponent), log_errors, balls)
