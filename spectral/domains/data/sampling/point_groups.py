"""Groups of data points whose errors feed the noise of SGD alike."""

import math

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import Directions

_SCALES_PER_DECADE = 2
_RESIDUAL_WEIGHT = 0.1
"""How much a difference in residuals counts, beside a difference in influence."""


def point_profiles(directions: Directions) -> tuple[Array, Array]:
    """Describe each point by its influence and its residual, on every time scale.

    The noise from sampling point i that is left after a time s is Σ_a u_ia² λ_a² exp(-2λ_a s)
    times its squared residual. Replacing residuals by their group's mean changes nothing if
    either factor is the same throughout the group.

    Args:
        directions: The modes, with the labels' part in each.

    Returns:
        A row of features for each point, and each point's weight.
    """
    eigenvalues, vectors = directions.values, directions.vectors
    fastest, slowest = eigenvalues.max(), eigenvalues[eigenvalues > 0].min()
    count = 2 + math.ceil(_SCALES_PER_DECADE * math.log10(fastest / slowest))
    times = np.append(0, np.geomspace(1 / fastest, 3 / slowest, count))
    left = np.exp(-np.outer(eigenvalues, times))
    intakes = directions.counts[:, None] * (eigenvalues[:, None] * left) ** 2
    influence = _over_mean(vectors**2 @ intakes)
    squares = [(vectors @ (part[:, None] * left)) ** 2 for part in directions.parts.T]
    residuals = _over_mean(np.sum(squares, axis=0))
    features = np.sqrt(np.hstack([influence, _RESIDUAL_WEIGHT**2 * residuals]))
    return features, 1 + residuals.mean(axis=1)


def _over_mean(columns: Array) -> Array:
    return np.asarray(columns / np.maximum(columns.mean(axis=0), np.finfo(float).tiny))


def group_points(features: Array, weights: Array, count: int) -> list[Array]:
    """Split the least uniform group in two, until there are `count` or nothing differs.

    Args:
        features: A row for each point.
        weights: How much each point's distance from its group's mean counts.
        count: The most groups to make.

    Returns:
        The indices of each group's points.
    """

    def spread(group: Array) -> float:
        offsets = features[group] - features[group].mean(axis=0)
        return float(weights[group] @ np.sum(offsets**2, axis=1))

    groups = [np.arange(len(features))]
    spreads = [spread(groups[0])]
    while len(groups) < count and max(spreads) > 1e-12:
        worst = int(np.argmax(spreads))
        group = groups.pop(worst)
        spreads.pop(worst)
        first = _bisect(features[group], weights[group])
        for half in (group[first], group[~first]):
            groups.append(half)
            spreads.append(spread(half))
    return groups


def _bisect(features: Array, weights: Array) -> Array:
    """Cut across the principal direction, where that leaves the least weighted variance."""
    offsets = features - np.average(features, axis=0, weights=weights)
    direction = np.linalg.eigh((offsets.T * weights) @ offsets)[1][:, -1]
    positions = offsets @ direction
    order = np.argsort(positions)
    below = np.cumsum(weights[order])[:-1]
    moment = np.cumsum((weights * positions)[order])[:-1]
    cut = int(np.argmax(moment**2 / (below * (weights.sum() - below))))
    return np.isin(np.arange(len(features)), order[: cut + 1])
