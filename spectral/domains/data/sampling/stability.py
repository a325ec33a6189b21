"""The largest stable step of mini-batch SGD on data, from the leading eigenpairs alone.

In a steady state, squared residuals d at the n points cause the residuals T·d, where

    T = (nη/B)·Σ_ab w_ab w_abᵀ / (1/λ_a + 1/λ_b - (1 - 1/B)η),    w_ab = u_a ∘ u_b

With momentum, `steady_loss` gives the denominator. The second moments grow without bound from
the step at which T's largest eigenvalue is 1.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.sparse.linalg import LinearOperator, eigsh

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.dynamics.momentum import damping, steady_loss

_FIRST_MODES = 64
ALL_MODES = 600
"""Up to this many points, every mode is used and the limit is exact."""
LEADING_MODES_ERROR = 0.01
"""With more points the limit can be off by about this share, on a nearly diagonal Gram matrix."""
_SETTLED = 1e-3
"""More modes are used until leaving out half of them moves the limit by less than this share."""


def stable_step(basis: GramBasis, batch_size: int, momentum: float = 0.0) -> float:
    """Find the constant step size from which the mean squared error grows without bound.

    Args:
        basis: Gives the leading eigenpairs of Gram/n.
        batch_size: The number of samples in a step.
        momentum: The optimiser's.

    Returns:
        The step size.
    """
    size = basis.size
    first, second = np.full(size, basis.kernel.trace), basis.row_squares() / size

    def limit(values: Array, vectors: Array) -> float:
        return _Feedback.of(values, vectors, first, second, batch_size, momentum).limit()

    count = size if size <= ALL_MODES else _FIRST_MODES
    while True:
        values, vectors = basis.leading_pairs(count)
        found, half = limit(values, vectors), count // 2
        if count >= size or len(values) < count:
            return found
        if abs(limit(values[:half], vectors[:, :half]) / found - 1) < _SETTLED:
            return found
        count *= 2


@dataclass(frozen=True)
class _Feedback:
    """The matrix T, exact among the leading modes.

    The other modes vary quickly from point to point, so their part is put on the diagonal with
    its row sums kept. At each point they act as one eigenvalue, `rest_values`, of trace `rest`.
    """

    values: Array
    vectors: Array
    rest: Array
    rest_values: Array
    batch_size: int
    momentum: float

    @classmethod
    def of(
        cls,
        values: Array,
        vectors: Array,
        first: Array,
        second: Array,
        batch_size: int,
        momentum: float,
    ) -> _Feedback:
        """Build it from the leading pairs, and from n·Σ_a u_ia² λ_a and n·Σ_a u_ia² λ_a²."""
        values, weights = np.maximum(values, 1e-30 * values[0]), len(vectors) * vectors**2
        rest = np.maximum(first - weights @ values, 1e-30 * values[0])
        rest_values = np.clip((second - weights @ values**2) / rest, 0, values[-1])
        return cls(values, vectors, rest, rest_values, batch_size, momentum)

    def _weights(self, lr: float) -> tuple[Array, Array]:
        """Give the weight of each pair of leading modes, and the diagonal part."""
        momentum, sampling, pulls = self.momentum, 1 / self.batch_size, lr * self.values
        products = np.outer(pulls, pulls)
        losses = steady_loss(np.add.outer(pulls, pulls), products, momentum, sampling)
        rest = sampling * lr * self.rest / damping(lr * self.rest_values, momentum, sampling)
        return len(self.vectors) * sampling * products / losses, rest

    def _overlaps(self, squares: Array) -> Array:
        return np.asarray((self.vectors.T * squares) @ self.vectors)

    def _worst_pattern(self, lr: float, guess: Array) -> Array:
        """Give T's leading eigenvector."""
        pairs, diagonal = self._weights(lr)

        def multiply(squares: Array) -> Array:
            spread = self.vectors @ (pairs * self._overlaps(squares))
            return np.asarray(np.einsum("ia,ia->i", spread, self.vectors) + diagonal * squares)

        operator = LinearOperator((len(guess), len(guess)), multiply, dtype=float)
        return np.asarray(eigsh(operator, 1, which="LA", v0=guess, tol=1e-5)[1][:, 0])

    def _limit_for(self, pattern: Array) -> float:
        """Solve dᵀTd = 1 for one unit vector d, which bounds the limit from above."""
        overlaps = self._overlaps(pattern) ** 2

        def excess(lr: float) -> float:
            pairs, diagonal = self._weights(lr)
            return float(np.sum(pairs * overlaps) + diagonal @ pattern**2 - 1)

        # Just beyond the full batch's limit, the first mode alone feeds back all of its error.
        beyond = (1 + 1e-9) * 2 * (1 + self.momentum) / self.values[0]
        return float(brentq(excess, 1e-14 * beyond, beyond, xtol=1e-14 * beyond))

    def limit(self) -> float:
        """Alternate between the worst pattern of residuals and the step that it allows."""
        pattern = np.full(len(self.vectors), len(self.vectors) ** -0.5)
        lr = self._limit_for(pattern)
        while len(pattern) > 1:
            pattern = self._worst_pattern(lr, pattern)
            before, lr = lr, self._limit_for(pattern)
            if lr > before * (1 - 1e-7):
                break
        return lr
