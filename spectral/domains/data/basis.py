"""A data set in the eigenbasis of its Gram matrix, or in as much of it as a question needs."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.domains.data.leading import FINE, ROUGH, Leading, needs_more_for_theorem3
from spectral.domains.data.null_space import null_part
from spectral.dynamics.modes import Modes, require_definite
from spectral.eigen.gram import gram_matrix, gram_spectrum
from spectral.eigen.matrices.krylov import Eigenbasis, Krylov
from spectral.eigen.matrices.tiles import TiledGram
from spectral.errors import InputError
from spectral.kernels.base import Kernel

ALWAYS_WHOLE = 1500
"""Up to this many points, the Gram matrix is simply diagonalised."""
_MOST_RITZ_PAIRS = 4000
_MOST_LEADING_RITZ_PAIRS = 1500
_WORTHWHILE_SHARE = 0.3
"""With more Ritz pairs than this share of the points, diagonalising is the quicker way."""
_WHOLE_BYTES = 40
"""The memory that diagonalising takes, for each entry of the Gram matrix."""
_DOMINANT = 0.45
_SAME_VECTOR = 1 - 1e-8
_CURVE_TOLERANCE, _NEGLIGIBLE = 1e-3, 1e-12


class Directions(NamedTuple):
    """The modes that the second moments of SGD are followed in.

    The first `exact` are eigenvectors. On a large data set two kinds of stand-in follow: first
    some that carry the labels and take no noise, then some that take the other eigenvectors' noise.
    """

    values: Array
    vectors: Array
    parts: Array
    """The labels' part along each, with a column for each output."""
    counts: Array
    """How many eigenvectors' noise each takes."""
    exact: int
    start: Array
    """The starting residual's second moments, among as many first modes as have any."""


class GramBasis:
    """Each part is computed on first use. `start_kernel` is the initial output's covariance."""

    def __init__(self, data: Dataset, kernel: Kernel, start_kernel: Kernel | None) -> None:
        self.data, self.kernel, self.start_kernel = data, kernel, start_kernel
        self.size = len(data.points)
        self._labels = data.label_columns / math.sqrt(self.size)
        self._holds_first_eigenvector = False

    @cached_property
    def is_whole(self) -> bool:
        """Whether every eigenpair is used. This can become true later, through `diagonalise`."""
        if self.size <= ALWAYS_WHOLE or self.start_kernel is not None:
            return True
        return self._null_part is None and self._can_diagonalise()

    def diagonalise(self) -> bool:
        """Use every eigenpair from now on, if that is affordable. Say whether anything changed."""
        if self.is_whole or not self._can_diagonalise():
            return False
        self.is_whole = True
        return True

    def _can_diagonalise(self) -> bool:
        return (
            self.size <= limits.WHOLE_SPECTRUM_POINTS
            and _WHOLE_BYTES * self.size**2 < limits.available_memory()
        )

    @cached_property
    def gram(self) -> TiledGram:
        """The Gram matrix, for products."""
        return TiledGram(self.kernel, self.data.points)

    @cached_property
    def whole(self) -> Eigenbasis:
        """Every eigenpair. The squares of the labels' parts add up to their energy."""
        if self.start_kernel is not None:
            limits.require_memory(
                "The whole Gram spectrum, for a random initial output,", _WHOLE_BYTES * self.size**2
            )
        found = gram_spectrum(self.kernel, self.data, count=self.size)
        require_definite(self.kernel, bool(found.eigenvalues.min() < 0))
        assert found.vectors is not None
        return Eigenbasis(found.eigenvalues, found.vectors.T @ self._labels, found.vectors)

    @cached_property
    def start_moments(self) -> Array:
        """The starting residual's second moments in the whole eigenbasis."""
        moments = self.whole.parts @ self.whole.parts.T
        if self.start_kernel is not None:
            vectors = self.whole.vectors
            covariance = self.data.outputs * gram_matrix(self.start_kernel, self.data.points)
            moments += vectors.T @ covariance @ vectors / self.size
            # Rounding can leave a variance just below 0.
            np.fill_diagonal(moments, np.maximum(np.diag(moments), 0))
        return np.asarray(moments)

    @property
    def modes(self) -> Modes:
        """Each eigenvector with its starting energy, or the stand-ins that are known so far."""
        return self.modes_of(self.labelled)

    def modes_of(self, basis: Eigenbasis) -> Modes:
        """Put a basis that `answer` handed out in the form that recursions take."""
        values = basis.values
        if self.is_whole:
            energies = basis.energies if self.start_kernel is None else np.diag(self.start_moments)
            return Modes(values, values, energies, [1] * self.size, self._lost_in_rounding)
        # Without the null space, none of the energy is sure to be learned in the end.
        doubtful = self.data.energy if self._null_part is None else 0.0
        return Modes(values, np.zeros_like(values), basis.energies, doubtful_energy=doubtful)

    @cached_property
    def _lost_in_rounding(self) -> float:
        """The labels' energy along eigenvalues that are known to be above 0, but came out as 0."""
        at_zero = float(self.whole.energies[self.whole.values == 0].sum())
        if not at_zero or self._null_part is None:
            return 0.0
        return max(0.0, at_zero - float(np.sum(self._null_part**2)))

    def answer(
        self, compute: Callable[[Eigenbasis], Array], agree: Callable[[Array, Array], bool]
    ) -> Array:
        """Compute something from the labels' parts, in a basis that is just fine enough.

        Lanczos's process from the labels is continued until its two rules agree on the answer.
        """
        while not self.is_whole:
            krylov = self._of_labels
            require_definite(self.kernel, bool(krylov.gauss.values.min() < 0))
            found = compute(krylov.gauss)
            if krylov.is_complete or agree(found, compute(krylov.radau)):
                return found
            if not self._grow(krylov, _MOST_RITZ_PAIRS):
                raise InputError(
                    f"On {self.size:,} points the answer depends on eigenvalues that are too small "
                    "to resolve. Ask about fewer steps, a larger error or a larger ridge."
                )
        return compute(self.whole)

    def _grow(self, krylov: Krylov, most: int) -> bool:
        """Refine a Krylov space, or turn to the whole spectrum. Say whether either was possible."""
        if krylov.size > _WORTHWHILE_SHARE * self.size and self.diagonalise():
            return True
        if krylov.size >= most or krylov.is_complete:
            return self.diagonalise()
        krylov.grow()
        require_definite(self.kernel, bool(krylov.gauss.values.min() < 0))
        return True

    @cached_property
    def _null_part(self) -> Array | None:
        return null_part(self.kernel, self.data.points, self._labels)

    @cached_property
    def _of_labels(self) -> Krylov:
        return Krylov(self.gram, self._labels, self._null_part)

    @cached_property
    def density(self) -> Leading:
        """What random probes show of a large data set's eigenvalues."""
        return Leading(self.gram)

    def largest_eigenvalue(self) -> float:
        """Give the largest eigenvalue of Gram/n."""
        if self.size <= ALWAYS_WHOLE:
            return float(self.whole.values[0])
        return self.density.largest()

    def row_squares(self) -> Array:
        """Give the sum of the squares in each row of the Gram matrix."""
        if self.size > ALWAYS_WHOLE:
            return self.gram.row_squares()
        return np.asarray(self.whole.vectors**2 @ (self.size * self.whole.values) ** 2)

    def leading_pairs(self, count: int) -> tuple[Array, Array]:
        """Give so many leading eigenvalues and eigenvectors, or fewer if no more are found."""
        if self.size > ALWAYS_WHOLE:
            leading = self.density
            while leading.resolved(ROUGH) < count and leading.can_resolve_more(ROUGH):
                if leading.krylov.size >= _MOST_LEADING_RITZ_PAIRS:
                    break
                leading.krylov.grow()
            return leading.pairs(count)
        return self.whole.values[:count], self.whole.vectors[:, :count]

    def leading_modes(self, horizon: float) -> Modes:
        """Give the eigenvectors that Theorem 3 needs until the step sizes add up to `horizon`.

        One stand-in that hardly moves holds the energy beyond them.
        """
        self._cover(horizon)
        while not self.is_whole:
            leading = self.density
            values, vectors = leading.pairs(leading.resolved(FINE))
            energies = np.sum((vectors.T @ self._labels) ** 2, axis=1)
            rest = max(0.0, self.data.energy - energies.sum())
            values = np.append(values, np.finfo(float).tiny)
            modes = Modes(values, values, np.append(energies, rest), [1] * len(energies))
            if not needs_more_for_theorem3(modes, self.modes, horizon):
                return modes
            # A finer rule for the labels is cheap, and may show that no more is needed.
            labelled = self._of_labels
            if labelled.products < leading.krylov.products and not labelled.is_complete:
                changed = self._grow(labelled, _MOST_RITZ_PAIRS)
            elif leading.can_resolve_more(FINE):
                changed = self._grow(leading.krylov, _MOST_LEADING_RITZ_PAIRS)
            else:
                changed = self.diagonalise()
            if not changed:
                return modes
        return self.modes

    def _cover(self, horizon: float) -> None:
        """Resolve the labels' decay until the step sizes add up to `horizon`."""
        times = horizon * 0.5 ** np.arange(24)
        self.answer(lambda own: np.exp(-2 * np.outer(times, own.values)) @ own.energies, self.close)

    def close(self, errors: Array, others: Array) -> bool:
        """Say whether two sets of mean squared errors agree to about three digits."""
        return np.allclose(errors, others, _CURVE_TOLERANCE, _NEGLIGIBLE * self.data.energy)

    def cover_noise(self, horizon: float) -> None:
        """Resolve all that SGD depends on, until the step sizes add up to `horizon`."""
        if not self.is_whole and not self._holds_first_eigenvector:
            self._hold_first_eigenvector()
        self._cover(horizon)
        while not self.is_whole and not self.density.covers(horizon):
            if not self.refine_stand_ins():
                break

    def _hold_first_eigenvector(self) -> None:
        """Put a dominant eigenvector in the labels' space, so that `directions` can merge the two.

        Above h(1)/2, one step can overshoot a mode so far that only its own noise keeps it finite.
        """
        self._holds_first_eigenvector = True
        leading = self.density
        if leading.krylov.gauss.values[0] > _DOMINANT * self.kernel.trace:
            while not leading.resolved(FINE) and leading.can_resolve_more(FINE):
                leading.krylov.grow()
            known = [own for own in (self._null_part, leading.pairs(1)[1]) if own is not None]
            self._of_labels = Krylov(self.gram, self._labels, np.hstack(known))

    @property
    def fineness(self) -> tuple[int, int]:
        """The sizes of the two Krylov spaces. `directions` gives the same while they stay."""
        return (0, 0) if self.is_whole else (self._of_labels.size, self.density.krylov.size)

    def refine_density(self) -> bool:
        """Resolve the spread of the eigenvalues more finely. Say whether that was possible."""
        return self._grow(self.density.krylov, _MOST_RITZ_PAIRS)

    def refine_stand_ins(self) -> bool:
        """Do the same for `directions`, which can afford fewer Ritz pairs."""
        return self._grow(self.density.krylov, _MOST_LEADING_RITZ_PAIRS)

    @property
    def labelled(self) -> Eigenbasis:
        """Every eigenpair, or else the labels' Ritz pairs that are known so far."""
        return self.whole if self.is_whole else self._of_labels.gauss

    def directions(self, exact: int, *, shifted_at: float | None, halved: bool) -> Directions:
        """Give every eigenvector, or else up to `exact` leading ones and stand-ins for the rest.

        `shifted_at` moves the stand-ins by their own error, as `Leading.counts` describes.
        `halved` takes them from half of the products.
        """
        if self.is_whole:
            whole, counts = self.whole, np.ones(self.size)
            return Directions(
                whole.values, whole.vectors, whole.parts, counts, self.size, self.start_moments
            )
        self.leading_pairs(exact)
        density = self.density.halved() if halved else self.density
        exact = max(1, min(exact, density.resolved(ROUGH)))
        probed, labelled = density.krylov.gauss, self._of_labels.gauss
        vectors, counts = density.stand_ins(shifted_at)
        # A stand-in for the labels that is one of the eigenvectors hands its part over.
        overlaps = vectors[:, :exact].T @ labelled.vectors
        overlaps[np.abs(overlaps) < _SAME_VECTOR] = 0
        apart = ~overlaps.any(axis=0)
        parts = np.vstack([overlaps @ labelled.parts, labelled.parts[apart]])
        return Directions(
            values=np.insert(probed.values, exact, labelled.values[apart]),
            vectors=np.hstack([vectors[:, :exact], labelled.vectors[:, apart], vectors[:, exact:]]),
            parts=np.pad(parts, ((0, len(counts) - exact), (0, 0))),
            counts=np.insert(counts, exact, np.zeros(apart.sum())),
            exact=exact,
            start=parts @ parts.T,
        )
