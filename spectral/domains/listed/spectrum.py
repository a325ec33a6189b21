"""A list of eigenvalues, with what is known of their errors and of the rest of the spectrum."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.linalg import hadamard

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError, require_type
from spectral.numerics import sphere
from spectral.numerics.digits import brief_error, known_digits
from spectral.tables import Table, Tabular

_REDRAWS = 16
_TOO_MANY_ERRORS = 5
"""An estimate may pass a bound by this many of its standard errors."""
_ROUNDING = 1e-9
"""A sum may pass its stated total by this share."""
_LARGEST = 1e300


class ListedSpectrum(Tabular):
    """Eigenvalues with no kernel behind them, for `predict`, `plan` and `ridge_curve`.

    With `dim` they belong to the degrees 0, 1, ... of the sphere, and the list can be a problem's
    `kernel`. With `energies` the list describes the target too, and can be a problem's `target`.
    Every list says how it ends, by either `trace` or `complete`.

    Args:
        eigenvalues: One for each degree or eigenspace.
        dim: The ambient dimension, if the list is by harmonic degree.
        multiplicities: How often each eigenvalue repeats. By default once, or as `dim` implies.
        trace: The sum of all eigenvalues with multiplicity, the unlisted ones included. Without
            `dim`, none of those may be larger than the smallest positive one that is listed.
        complete: Whether the list is the whole spectrum.
        energies: The mean square of the target's part in each eigenspace.
        energy: The target's whole mean square. A list that is cut off needs it with `energies`.
        errors: The eigenvalues' standard errors, which are taken to be independent.
        trace_error: The trace's standard error.
        deviations: For errors that are not independent: rows that scatter about 0 as the
            estimates do, with a column for each eigenvalue and a last one for the trace.
        start: The spectrum of a random initial output's covariance, for `init="gaussian"`.
        name: How tables and reports call the list.

    >>> from spectral import Problem, predict
    >>> listed = ListedSpectrum([0.5, 0.125], energies=[1, 1], complete=True)
    >>> problem = Problem(listed, lr=1, steps=2, batch_size=None)
    >>> predict(problem).error.round(3).tolist()
    [1.0, 0.713, 0.57]
    """

    def __init__(
        self,
        eigenvalues: ArrayLike,
        *,
        dim: int | None = None,
        multiplicities: ArrayLike | None = None,
        trace: float | None = None,
        complete: bool = False,
        energies: ArrayLike | None = None,
        energy: float | None = None,
        errors: ArrayLike | None = None,
        trace_error: float = 0.0,
        deviations: ArrayLike | None = None,
        start: ListedSpectrum | None = None,
        name: str = "listed spectrum",
    ) -> None:
        if (trace is None) != bool(complete):
            raise InputError(
                "Say how the list of eigenvalues ends, in one way: give the `trace` of the whole "
                "spectrum if it is cut off, or `complete` if nothing follows."
            )
        if complete and trace_error:
            raise InputError("A complete list's trace is its own sum, so leave `trace_error` out.")
        self.name, self.complete = name, bool(complete)
        self.eigenvalues = _column("eigenvalues", eigenvalues, None, signed=True)
        size = len(self.eigenvalues)
        self.dim = None if dim is None else limits.require_dim(dim)
        self.multiplicities = _multiplicities(multiplicities, size, self.dim)
        self._counts = np.array(self.multiplicities, dtype=float)
        self.deviations = _deviations(deviations, errors, trace_error, size)
        spread = np.sqrt(np.sum(self.deviations**2, axis=0) / max(len(self.deviations), 1))
        self.errors, self.trace_error = spread[:-1], float(spread[-1])
        self.trace = self._checked_trace(trace)
        self.energies = None if energies is None else _column("energies", energies, size)
        self.energy = self._checked_energy(energy)
        if start is not None:
            require_type("start", start, ListedSpectrum)
            if dim is None or start.dim != self.dim:
                raise InputError("A list and its `start` must be by degree, in the same dim.")
        self.start = start

    def _checked_trace(self, trace: float | None) -> float:
        if (negative := self.eigenvalues < -_TOO_MANY_ERRORS * self.errors).any():
            raise InputError(
                f"The eigenvalue at position {int(negative.argmax())} is negative, so gradient "
                "descent on this spectrum diverges."
            )
        with np.errstate(over="ignore"):
            listed = float(self.eigenvalues @ self._counts)
        limits.require_positive("The sum of the eigenvalues", listed)
        if trace is None:
            return listed
        trace = limits.require_positive("trace", trace)
        slack = _TOO_MANY_ERRORS * (self.trace_error + self.errors @ self._counts)
        if listed > trace * (1 + _ROUNDING) + slack:
            raise InputError(
                f"With their multiplicities the eigenvalues add up to {listed:.10g}, which is "
                f"more than the trace of {trace:.10g}."
            )
        return trace

    def _checked_energy(self, energy: float | None) -> float | None:
        if self.energies is None:
            if energy is not None:
                raise InputError("`energy` is the total of `energies`, which are not given.")
            return None
        listed = float(self.energies.sum())
        if energy is None and not self.complete:
            raise InputError(
                "The list is cut off, so give the target's whole `energy` too. If it has no part "
                f"beyond the list, that is {listed!r}."
            )
        energy = limits.require_positive("energy", listed if energy is None else energy)
        if listed > energy * (1 + _ROUNDING):
            raise InputError(f"The energies add up to {listed:.10g}, which is more than `energy`.")
        return energy

    @cached_property
    def traces(self) -> Array:
        """Each eigenvalue times its multiplicity."""
        return np.asarray(self.eigenvalues * self._counts)

    @cached_property
    def unlisted_trace(self) -> float:
        """The part of the trace that lies beyond the list."""
        return self.version(np.zeros(len(self.eigenvalues) + 1))[2]

    def version(self, deviation: Array) -> tuple[Array, Array, float]:
        """Give the spectrum as another measurement might have found it.

        Args:
            deviation: The change in each eigenvalue, and then in the trace.

        Returns:
            The eigenvalues, their traces, and the trace beyond them. None of these is negative.
        """
        eigenvalues = np.maximum(self.eigenvalues + deviation[:-1], 0)
        traces = eigenvalues * self._counts
        rest = 0.0 if self.complete else self.trace + deviation[-1] - traces.sum()
        return eigenvalues, traces, max(float(rest), 0.0)

    def remarks(self) -> list[str]:
        """State what a reader of any number that comes from the list must know.

        Returns:
            Whole sentences, which tables add to their notes.
        """
        size = len(self.eigenvalues)
        if self.complete:
            remarks = [f"The {size:,} listed eigenvalues are taken to be the whole spectrum."]
        else:
            remarks = [
                f"The list of eigenvalues is cut off after {size:,} entries, and leaves out "
                f"{100 * self.unlisted_trace / self.trace:.2g}% of the trace. A prediction's error "
                "covers that part standing still, and moving as fast as it can."
            ]
        if len(self.deviations):
            remarks.append("The eigenvalues are estimates, whose errors reach each prediction.")
        return remarks

    def table(self) -> Table:
        """Lay out the list, with only the digits that its errors leave.

        Returns:
            One row for each eigenvalue.
        """
        columns: dict[str, Iterable[object]] = {
            "position" if self.dim is None else "degree": np.arange(len(self.eigenvalues)),
            "multiplicity": [*self.multiplicities],
            "eigenvalue": [
                *map(known_digits, self.eigenvalues.tolist(), self.errors.tolist(), strict=True)
            ],
        }
        if self.errors.any():
            columns["stderr"] = [*map(brief_error, self.errors)]
        if self.energies is not None:
            columns["energy"] = self.energies
        heading = (
            f"The trace of the {self.name} is {known_digits(self.trace, self.trace_error):.6g}."
        )
        settings = {"kernel": self.name, "dim": self.dim, "trace": self.trace}
        return Table.of(columns, heading, *self.remarks(), **settings)


def _floats(name: str, values: ArrayLike) -> Array:
    try:
        floats = np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers within float64's range: {error}") from error
    if not (np.abs(floats) < _LARGEST).all():
        raise InputError(f"{name} must be finite numbers.")
    return floats


def _column(name: str, values: ArrayLike, size: int | None, *, signed: bool = False) -> Array:
    """Read one number for each eigenvalue."""
    column = _floats(name, values)
    if column.ndim != 1 or len(column) != (size or len(column)):
        wanted = "a list of numbers" if size is None else f"{size:,} numbers, as eigenvalues are"
        raise InputError(f"{name} must be {wanted}, not of shape {column.shape}.")
    limits.require_integer(f"The number of {name}", len(column), 1, limits.LISTED_EIGENVALUES)
    if not signed and column.min() < 0:
        raise InputError(f"{name} cannot be negative.")
    return column


def _multiplicities(given: ArrayLike | None, size: int, dim: int | None) -> list[int]:
    counts = np.ones(size) if given is None else _column("multiplicities", given, size)
    if dim is None:
        if counts.min() < 1 or np.any(counts % 1):
            raise InputError("multiplicities must be whole numbers, of 1 or more.")
        return [int(count) for count in counts.tolist()]
    limits.require_integer("The last degree", size - 1, 0, limits.DEGREE)
    by_degree = sphere.multiplicities(size - 1, dim=dim)
    if by_degree[-1] > _LARGEST:
        raise InputError(f"Degree {size - 1} at dim {dim} has too many harmonics for float64.")
    if given is not None and not np.allclose(counts, np.array(by_degree, dtype=float)):
        raise InputError(
            f"These are not the multiplicities of degrees 0, 1, ... on the sphere at dim {dim}."
        )
    return by_degree


def _deviations(
    given: ArrayLike | None, errors: ArrayLike | None, trace_error: float, size: int
) -> Array:
    """Give rows whose root mean squares are the standard errors. Exact values have none."""
    trace_error = limits.require_positive("trace_error", trace_error, or_zero=True)
    if given is not None:
        rows = _floats("deviations", given)
        if errors is not None or trace_error:
            raise InputError("Give either deviations, or errors and trace_error.")
        if rows.ndim != 2 or rows.shape[1] != size + 1:
            raise InputError(f"deviations must have {size + 1} columns, not shape {rows.shape}.")
        return rows
    spread = np.zeros(size) if errors is None else _column("errors", errors, size)
    spread = np.append(spread, trace_error)
    if not spread.any():
        return np.empty((0, size + 1))
    if len(spread) < _REDRAWS:
        # Orthogonal patterns of signs give a linear function's standard error exactly.
        return np.asarray(hadamard(_REDRAWS)[:, 1 : len(spread) + 1] * spread)
    return np.asarray(np.random.default_rng(0).choice([-1, 1], (_REDRAWS, len(spread))) * spread)
