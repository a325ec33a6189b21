"""A target's energy by harmonic degree, which is all that a prediction reads of it."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from spectral.targets.tails import Split


class Unplaced(NamedTuple):
    """Energy that lies somewhere in the degrees first_degree, first_degree + 2, ..."""

    first_degree: int
    energy: float
    pace: float
    """Its eigenvalue is taken as this share of the largest that those degrees have."""


class Energies:
    """`energies[k]` is the mean square of a function's part of degree k."""

    energies: Mapping[int, float | Fraction]
    residual_energy = 0.0
    """Energy that no function of the point can explain, such as a coin's."""
    unplaced: Sequence[Unplaced] = ()

    @property
    def least_cut(self) -> int:
        """The lowest cut that `split` accepts."""
        return max([0, *self.energies, *(part.first_degree for part in self.unplaced)])

    def split(self, cut: int) -> Split:
        """Give the energy in each degree up to `cut`, and what lies beyond.

        Args:
            cut: The highest degree to give. It is at least `least_cut`.

        Returns:
            The energies as `values`, and bounds on the even and odd ones beyond as `rests`.
        """
        values = np.zeros(cut + 1)
        values[list(self.energies)] = [float(energy) for energy in self.energies.values()]
        return Split(values)

    def split_for_prediction(self, cut: int) -> Split:
        """Do what `split` does, but sooner, by dropping a negligible share of the energy.

        Args:
            cut: The highest degree to give.

        Returns:
            The same record as `split`.
        """
        return self.split(cut)

    def redrawn(self) -> Sequence[Energies]:
        """For estimated energies, give others that differ as a new estimate would.

        Returns:
            Versions that scatter by one standard error. There are none for exact energies.
        """
        return ()

    def extremes(self) -> Sequence[Energies]:
        """Give the versions in which unplaced energy is learned slowest and fastest.

        Returns:
            Those two, or none if all the energy lies in known degrees.
        """
        return ()


class ListedEnergies(Energies):
    """Energies with no function behind them."""

    def __init__(self, energies: Mapping[int, float], unplaced: Sequence[Unplaced] = ()) -> None:
        self.energies, self.unplaced = energies, unplaced
