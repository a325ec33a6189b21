"""Read a kernel on more and finer great circles, until its eigenvalues are precise enough."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import hadamard

from network.modules.circles import Reader, kernel_powers
from spectral.arrays import Array
from spectral.numerics.sphere import multiplicities
from spectral.runtime.progress import progress_bar
from spectral.targets.great_circles import Samples, coarser_grid, from_powers, random_planes

CIRCLES_PER_DRAW = 4
FEWEST_DRAWS = 48
"""With fewer, the standard errors would themselves be too uncertain."""
_SMALLEST_GRID, _LARGEST_GRID = 64, 2048
_GRID_DOMINATES = 2
"""The grid is refined when its error is this many times that of sampling."""
_SPARE = 1.1
_FASTEST_GROWTH = 4


@dataclass(frozen=True)
class Survey:
    """Each draw's estimate of the kernel's trace in degrees 0, 1, ..., and then of all of it.

    Attributes:
        traces: The estimates, and the bounds on their bias.
        rounding: The part of each bound that no further work would remove.
    """

    traces: Samples
    rounding: Array

    @property
    def lost_in_rounding(self) -> Array:
        """Mark the degrees that cannot be told from 0 in the network's precision."""
        return np.asarray(np.abs(self.traces.mean) <= self.rounding)[:-1]

    def up_to(self, max_degree: int) -> Survey:
        """Leave the higher degrees out."""
        kept = [*range(max_degree + 1), -1]
        values, bias = self.traces
        return Survey(Samples(values[:, kept], bias[kept]), self.rounding[kept])

    def short_of(self, tolerance: float, degrees: Sequence[int]) -> list[int]:
        """List those of the degrees that more work could still bring within the tolerance."""
        allowed = np.maximum(tolerance * np.abs(self.traces.mean), 2 * self.rounding)
        return [degree for degree in degrees if self.traces.stderr[degree] > allowed[degree]]


def survey(
    networks: Callable[[int], Reader],
    *,
    dim: int,
    max_degree: int,
    degrees: Sequence[int],
    tolerance: float,
    most_draws: int,
    rng: np.random.Generator,
    cycle: int = 1,
    progress: bool = True,
) -> Survey:
    """Measure the mean kernel of some networks.

    Args:
        networks: Gives the network for each draw, by its number.
        dim: The ambient dimension.
        max_degree: The last degree to estimate.
        degrees: Those that must reach the tolerance.
        tolerance: The standard error to reach, as a share of each value.
        most_draws: When to stop in any case.
        rng: The source of the circles.
        cycle: If the networks repeat after this many draws, each is read equally often.
        progress: Whether to show a progress bar.
    """
    size, wanted, floor = first_grid(dim, max_degree), FEWEST_DRAWS, 0.0
    fine: list[Array] = []
    coarse: list[Array] = []
    with progress_bar(desc="Measuring the spectrum", unit="draw", shown=progress) as bar:
        while True:
            wanted = cycle * math.ceil(min(wanted, most_draws) / cycle)
            bar.total = bar.n + wanted - len(fine)
            for draw in range(len(fine), wanted):
                network = networks(draw)
                planes = random_planes(CIRCLES_PER_DRAW, dim, range(dim), rng)
                fine.append(kernel_powers(network, planes, size).mean(axis=0))
                coarse.append(kernel_powers(network, planes, coarser_grid(size)).mean(axis=0))
                floor = max(floor, network.rounding)
                bar.update()
            found = summarise(np.array(fine), np.array(coarse), dim, max_degree, floor)
            short = found.short_of(tolerance, degrees)
            if short and size < _LARGEST_GRID and _grid_dominates(found, short, tolerance):
                size, fine, coarse = 2 * size, [], []
            elif short and wanted < most_draws:
                wanted = math.ceil(wanted * _growth(found, short, tolerance))
            else:
                return found


def first_grid(dim: int, max_degree: int) -> int:
    """Count the points on a circle to start with. Low degrees reach frequencies of about 4√dim."""
    return max(_SMALLEST_GRID, 8 * (max_degree + 2), 16 * math.isqrt(dim))


def summarise(fine: Array, coarse: Array, dim: int, max_degree: int, floor: float) -> Survey:
    """Turn each draw's powers, on the two grids, into amounts by degree."""

    def amounts(coarse: Array) -> Samples:
        energies, onwards = from_powers(fine, coarse, dim, floor)
        listed = slice(max_degree + 1)
        values = np.column_stack([energies.values[:, listed], onwards.values[:, :2].sum(axis=1)])
        return Samples(values, np.append(energies.bias[listed], onwards.bias[:2].sum()))

    # A grid that is checked against itself shows no folding, and so only the rounding is left.
    return Survey(amounts(coarse), amounts(fine).bias)


def listing(found: Survey, dim: int) -> tuple[Array, float, Array]:
    """Give the eigenvalues, the trace and the `deviations`, as a `ListedSpectrum` takes them."""
    values, bias = found.traces
    counts = np.array([*multiplicities(values.shape[1] - 2, dim=dim), 1], dtype=float)
    scatter = (values - found.traces.mean) / math.sqrt(len(values) * (len(values) - 1))
    # The triangular factor has the estimates' covariance. Signs share it out evenly among rows.
    factor = np.linalg.qr(np.vstack([scatter, np.diag(bias)]), mode="r")
    signs = hadamard(2 ** len(factor).bit_length())[:, 1 : len(factor) + 1]
    means = found.traces.mean / counts
    return (
        np.where(found.lost_in_rounding, 0, means[:-1]),
        float(means[-1]),
        signs @ factor / counts,
    )


def _grid_dominates(found: Survey, degrees: list[int], tolerance: float) -> bool:
    """Say whether the grid stands in the way. Its check is noisy too, but less so than a draw."""
    values, bias = found.traces
    spread = Samples(values, 0 * bias).stderr
    allowed = np.maximum(_GRID_DOMINATES * spread, tolerance * np.abs(found.traces.mean) / 2)
    return bool(np.any((bias - found.rounding > allowed)[degrees]))


def _growth(found: Survey, degrees: list[int], tolerance: float) -> float:
    """Give the factor on the draws that should reach the tolerance."""
    with np.errstate(divide="ignore"):
        excess = found.traces.stderr[degrees] / (tolerance * np.abs(found.traces.mean[degrees]))
    return float(min(_SPARE * excess.max() ** 2, _FASTEST_GROWTH))
