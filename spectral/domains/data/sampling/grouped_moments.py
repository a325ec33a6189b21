"""The second moments of SGD's residual on data, in a form that is cheap to advance.

Let λ_a and u_a be the eigenpairs of Gram/n, and c_ab the residual's second moments in that basis,
so that the mean squared error is Σ c_aa. With d_i the mean squared residual at point i, a step is

    c_ab <- (1 - η(λ_a + λ_b) + (1 - 1/B)η²λ_aλ_b)·c_ab + η²λ_aλ_b·Σ_i u_ia u_ib (d_i + τ²)/B

That is exact, and costs n³. Two things are approximated here: d_i is replaced by its mean over a
group of points, and the c_ab with a ≠ b are pooled with others that decay at nearly the same rate.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import Directions
from spectral.dynamics.momentum import steady_loss
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_ROWS = 32


class Moments(NamedTuple):
    """Each mode's c_aa, and what each pool adds to each group's share of the error."""

    energies: Array
    pools: Array


@dataclass(frozen=True)
class GroupedMoments:
    """The recursion's coefficients. A term is a mode or a pool, and the modes come first.

    With A_gab the sum of u_ia u_ib over group g, `overlaps[a, g]` is A_gaa, and
    `couplings[k, g, h]` is the sum of λ_aλ_b A_gab A_hab over pool k. `sums` and `products` hold
    each term's λ_a + λ_b and λ_aλ_b, and `shares` each group's share of the points. `intakes`
    holds each mode's λ², times the number of eigenvectors whose noise it takes.
    """

    shares: Array
    sums: Array
    products: Array
    intakes: Array
    overlaps: Array
    couplings: Array
    start: Moments

    def losses(self, lr: float, sampling: float) -> Array:
        """Give the share of each term that one step removes. `sampling` is 1/B."""
        return np.asarray(lr * self.sums - (1 - sampling) * lr**2 * self.products)

    def residuals(self, moments: Moments) -> Array:
        """Give each group's mean squared residual."""
        totals = moments.energies @ self.overlaps + moments.pools.sum(axis=0)
        return np.asarray(totals / self.shares)

    def combine(self, moments: Moments, kept: Array, *drives: tuple[Array, Array]) -> Moments:
        """Scale each term by `kept`, and add noise.

        A drive is a gain for each term, with the d + τ² of each group that it multiplies.
        """
        size = len(self.overlaps)
        energies, pools = kept[:size] * moments.energies, kept[size:, None] * moments.pools
        for gains, squares in drives:
            energies += gains[:size] * self.intakes * (self.overlaps @ squares)
            coupled = self.couplings.reshape(-1, len(squares)) @ squares
            pools += gains[size:, None] * coupled.reshape(pools.shape)
        return Moments(energies, pools)

    def feedback(self, gains: Array) -> Array:
        """Give the matrix that takes a drive with these gains to the residuals that it adds."""
        size = len(self.overlaps)
        matrix = (self.overlaps.T * (gains[:size] * self.intakes)) @ self.overlaps
        matrix += np.tensordot(gains[size:], self.couplings, axes=1)
        return np.asarray(matrix / self.shares[:, None])

    def floor(self, lr: float, sampling: float, noise: float, momentum: float = 0.0) -> float:
        """Give the error that a constant step settles at, or infinity if there is none."""
        losses = steady_loss(lr * self.sums, lr**2 * self.products, momentum, sampling)
        still = self.sums == 0
        if losses[~still].min() <= 0:
            return math.inf
        gains = np.divide(lr**2 * sampling, losses, out=np.zeros_like(losses), where=~still)
        feedback, stuck = self.feedback(gains), self.combine(self.start, still)
        if np.linalg.eigvals(feedback).real.max() >= 1:
            return math.inf
        squares = np.linalg.solve(
            np.eye(len(feedback)) - feedback, self.residuals(stuck) + noise**2
        )
        return float(self.combine(self.start, still, (gains, squares)).energies.sum())


def group_moments(directions: Directions, groups: list[Array], pool_ratio: float) -> GroupedMoments:
    """Sum the exact recursion's coefficients over groups of points and pools of mode pairs.

    Args:
        directions: The modes, with the matrix c at step 0.
        groups: The indices of each group's points.
        pool_ratio: The factor by which decay rates in one pool may differ.

    Returns:
        The grouped recursion.
    """
    count, vectors, start = len(groups), directions.vectors, directions.start
    eigenvalues, exact, paired = directions.values, directions.exact, len(directions.start)
    parts = [vectors[group] for group in groups]
    couplings: dict[complex, Array] = defaultdict(lambda: np.zeros((count, count)))
    starts: dict[complex, Array] = defaultdict(lambda: np.zeros(count))
    rates: dict[complex, Array] = defaultdict(lambda: np.zeros(3))
    for mode, overlaps in _overlaps_with_later_modes([part[:, :paired] for part in parts]):
        later, moments = eigenvalues[mode + 1 : paired], start[mode, mode + 1 :]
        sums, products = eigenvalues[mode] + later, eigenvalues[mode] * later
        # A pool's rate is the mean over its pairs, weighted by how much the groups see of each.
        weights = np.einsum("gb,gb->b", overlaps, overlaps) + 1e-100
        weighted = weights * np.array([np.ones_like(sums), sums, products])
        # Only two true eigenvectors share noise.
        scaled = overlaps * np.sqrt(products) * (np.arange(mode + 1, paired) < exact)
        for pool, run in _pool_runs(
            sums / eigenvalues[0], products / eigenvalues[0] ** 2, pool_ratio
        ):
            couplings[pool] += scaled[:, run] @ scaled[:, run].T
            starts[pool] += overlaps[:, run] @ moments[run]
            rates[pool] += weighted[:, run].sum(axis=1)
    weight, sums, products = np.reshape(list(rates.values()), (-1, 3)).T
    # The factors 2 count each pair in both orders.
    return GroupedMoments(
        shares=np.array([len(group) for group in groups]) / len(vectors),
        sums=np.append(2 * eigenvalues, sums / weight),
        products=np.append(eigenvalues**2, products / weight),
        intakes=directions.counts * eigenvalues**2,
        overlaps=np.column_stack([np.einsum("ia,ia->a", part, part) for part in parts]),
        couplings=2 * np.reshape(list(couplings.values()), (-1, count, count)),
        start=Moments(
            np.pad(np.diag(start), (0, len(eigenvalues) - paired)),
            2 * np.reshape(list(starts.values()), (-1, count)),
        ),
    )


def with_noise_kept(model: GroupedMoments, directions: Directions, ratio: float) -> GroupedMoments:
    """Make the noise that stand-ins take stay in the group which caused it.

    Stand-ins have no pairs, so they spread their noise over all groups. That is right for
    eigenvectors that cover many points. This is the other extreme, which an isolated point reaches.
    """
    modes = directions.exact + np.flatnonzero(model.intakes[directions.exact :])
    if not len(modes):
        return model
    values, largest = directions.values[modes], directions.values[0]
    couplings, rates = [], []
    for _, run in _pool_runs(2 * values / largest, (values / largest) ** 2, ratio):
        intakes, overlaps = model.intakes[modes[run]], model.overlaps[modes[run]]
        couplings.append(np.diag(intakes @ overlaps) - (overlaps.T * intakes) @ overlaps)
        rates.append(np.average(values[run], weights=intakes))
    return replace(
        model,
        sums=np.append(model.sums, 2 * np.array(rates)),
        products=np.append(model.products, np.square(rates)),
        couplings=np.concatenate([model.couplings, couplings]),
        start=model.start._replace(pools=np.pad(model.start.pools, ((0, len(rates)), (0, 0)))),
    )


def _overlaps_with_later_modes(parts: list[Array]) -> Iterator[tuple[int, Array]]:
    """Yield each mode a with A_gab for b > a. Several modes share one matrix product."""
    size = parts[0].shape[1]
    for first in progress_bar(range(0, size - 1, _ROWS), desc="Grouping points", shown=True):
        stop_if_cancelled()
        stop = min(first + _ROWS, size - 1)
        block = np.stack([part[:, first:stop].T @ part[:, first:] for part in parts], axis=1)
        for row, overlaps in enumerate(block):
            yield first + row, overlaps[:, row + 1 :]


def _pool_runs(sums: Array, products: Array, ratio: float) -> Iterator[tuple[complex, slice]]:
    """Yield each pool's name and its run of pairs, from eigenvalues over the largest one.

    A pair decays at η·sum·(1 - η·product/sum) in a large batch, with η below 2. Both factors are
    put on a logarithmic grid, and the two places are the parts of one complex name.
    """
    sums = np.maximum(sums, 1e-100)
    slowing = 1 - 1.9 * products / sums
    names = np.rint(np.log(sums) / math.log(ratio)) + 1j * np.rint(
        np.log(slowing) / math.log(ratio)
    )
    edges = [0, *(np.flatnonzero(np.diff(names)) + 1).tolist(), len(names)]
    for low, high in pairwise(edges):
        yield complex(names[low]), slice(low, high)
