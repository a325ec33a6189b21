"""A data set's grouped recursion, built once for each resolution that is asked for."""

from typing import NamedTuple

from spectral.domains.data.basis import GramBasis
from spectral.domains.data.sampling.grouped_moments import (
    GroupedMoments,
    group_moments,
    with_noise_kept,
)
from spectral.domains.data.sampling.point_groups import group_points, point_profiles


class Resolution(NamedTuple):
    """How finely points are grouped, decay rates are pooled, and steps are followed.

    On a large data set, only `eigenvectors` are followed one by one, and stand-ins take the
    others' noise. Each switch varies those, to show how much a curve depends on them.

    Attributes:
        shifted: Their counts are moved by twice their standard error.
        halved: They come from half of the Lanczos products.
        kept: Their noise stays in the group that caused it.
    """

    groups: int
    pool_ratio: float
    bend: float
    eigenvectors: int = 8
    shifted: bool = False
    halved: bool = False
    kept: bool = False


class Models:
    """Keeps the recursions for as long as the basis that they were built in stays the same."""

    def __init__(self, basis: GramBasis) -> None:
        self.basis = basis
        self._built: dict[Resolution, GroupedMoments] = {}
        self._fineness = (0, 0)
        self._horizon = -1.0

    def get(self, resolution: Resolution, horizon: float) -> GroupedMoments:
        """Give the recursion, with stand-ins that reach this sum of step sizes."""
        if horizon > self._horizon:
            self.basis.cover_noise(horizon)
            self._horizon = horizon
        name = resolution._replace(bend=0)
        if name not in self._built or self._fineness != self.basis.fineness:
            self._build(name)
        return self._built[name]

    def _build(self, resolution: Resolution) -> None:
        directions = self.basis.directions(
            resolution.eigenvectors,
            shifted_at=self._horizon if resolution.shifted else None,
            halved=resolution.halved,
        )
        if self._fineness != self.basis.fineness:
            self._built, self._fineness = {}, self.basis.fineness
        plain, ratio = resolution._replace(kept=False), resolution.pool_ratio
        if plain not in self._built:
            groups = group_points(*point_profiles(directions), resolution.groups)
            self._built[plain] = group_moments(directions, groups, ratio)
        if resolution.kept:
            self._built[resolution] = with_noise_kept(self._built[plain], directions, ratio)
