"""The gaps between one two-layer network f and its pseudo-network g.

g is linear in the weights' change ΔW: it keeps every unit on or off as it was at the start. With m
units, the paper lets each one move by R·m^(-2/3), which is called the reach here.
"""

import math

import numpy as np

from network import TwoLayer
from network.adversarial.losses import loss_derivatives
from spectral.arrays import Array

_CLIPPED_STEPS = 30
_SINGLE_POINT_STEPS = 150
_SINGLE_POINT_LABEL = 0.25
_SINGLE_POINT_LR = 0.01
"""The step is this times m^(-1/3)."""
_GRADIENT_REACH_EXPONENT = -5 / 8
"""The paper's bound on the gradient gap lets each unit move by m to this power."""


def worst_pushes(network: TwoLayer, points: Array, reach: float) -> tuple[Array, Array]:
    """Give how far moving each unit by `reach` can raise, and lower, f - g."""
    slack = np.maximum(reach - np.abs(network.before(points, at_start=True)), 0)
    return slack @ np.maximum(network.readout, 0), slack @ np.maximum(-network.readout, 0)


def worst_gap(network: TwoLayer, points: Array, reach: float) -> Array:
    """Give the exact largest |f - g| at each point, over all ΔW with unit norms up to `reach`."""
    up, down = worst_pushes(network, points, reach)
    start = network.moved(np.zeros_like(network.change))(points)
    return np.asarray(np.maximum(start + up, down - start))


def train_within_reach(network: TwoLayer, points: Array, labels: Array, reach: float) -> TwoLayer:
    """Descend on the absolute loss, and pull back each unit that moves further than `reach`."""
    lr = len(network.bias) ** (-1 / 3) / math.sqrt(_CLIPPED_STEPS)
    for _ in range(_CLIPPED_STEPS):
        derivatives = loss_derivatives("absolute", network(points), labels)
        change = network.change - network.gradient(points, lr * derivatives)
        network = network.moved(change * reach / np.maximum(np.linalg.norm(change, axis=0), reach))
    return network


def shared_derivative_gap(network: TwoLayer, points: Array, derivatives: Array) -> float:
    """Give the gradient gap when f and g share the loss's derivatives.

    Each unit is first pushed towards a flip, at the point where it is nearest to one.
    """
    width = len(network.bias)
    before = network.before(points)
    nearest = np.abs(before).argmin(axis=0)
    sides = np.sign(before[nearest, np.arange(width)])
    change = -(width**_GRADIENT_REACH_EXPONENT) * sides * points[nearest].T
    return _gradient_gap(network.moved(change), points, derivatives, derivatives)


def own_derivative_gap(network: TwoLayer, point: Array) -> float:
    """Give the largest gradient gap in training when f and g each use their own derivative."""
    width = len(network.bias)
    label = np.array([_SINGLE_POINT_LABEL])
    lr = _SINGLE_POINT_LR * width ** (-1 / 3)
    # `radius` is R, which counts a unit's movement in units of m^(-2/3).
    largest_radius = width ** (2 / 3 + _GRADIENT_REACH_EXPONENT)
    largest_gap = 0.0
    for _ in range(_SINGLE_POINT_STEPS):
        real = loss_derivatives("absolute", network(point), label)
        pseudo = loss_derivatives("absolute", network.pseudo(point), label)
        if network.radius <= largest_radius:
            largest_gap = max(largest_gap, _gradient_gap(network, point, real, pseudo))
        network = network.moved(network.change - network.gradient(point, lr * real))
    return largest_gap


def _gradient_gap(network: TwoLayer, points: Array, real: Array, pseudo: Array) -> float:
    """Add up, over the units, the distance between the gradients of f and of g."""
    difference = network.gradient(points, real) - network.gradient(points, pseudo, pseudo=True)
    return float(np.linalg.norm(difference, axis=0).sum())
