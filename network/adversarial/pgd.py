"""The projected-gradient attack, which stays inside the domain."""

import math
from typing import NamedTuple

import numpy as np

from network.adversarial.losses import LOSSES
from network.adversarial.two_layer import TwoLayer
from network.compilation import compiled, compiled_sums, dot
from spectral import Dataset, limits
from spectral.arrays import Array
from spectral.errors import require_choice
from spectral.robust.interpolant import cap_angle

_MOST_STEPS = 10_000
_PATH_LENGTH = 2.5
"""The steps add up to this many of the cap's angles, so that they can cross the whole cap."""
_TINY = 1e-300
"""Added to a squared length, so that a zero vector is not divided by 0."""


class _Worst(NamedTuple):
    """For each data point, the most harmful direction so far, its harm, and f there."""

    directions: Array
    harms: Array
    outputs: Array


def attack(
    network: TwoLayer,
    data: Dataset,
    *,
    radius: float,
    loss: str,
    rng: np.random.Generator,
    steps: int = 3,
) -> tuple[Array, Array]:
    """Search near each point for a high loss.

    The search starts at a random offset, and takes tangent steps of 2.5/steps times the cap's
    angle. What it finds is a lower bound on the robust loss.

    Args:
        network: The network to attack.
        data: Directions with their labels.
        radius: How far a point of the domain may be moved.
        loss: "absolute" or "hinge".
        rng: Gives the random offsets.
        steps: The number of gradient steps.

    Returns:
        The worst direction found near each point, in rows, and f at each of them.
    """
    require_choice("loss", loss, LOSSES)
    centres, labels = data.single_output()
    angle = cap_angle(radius)
    steps = limits.require_integer("steps", steps, 1, _MOST_STEPS)
    size, is_hinge = len(labels), loss == "hinge"
    # The point with direction u is (√3/2·u, 1/2), so the pre-activations are u·slopes + offsets.
    weights = network.start + network.change
    slopes = math.sqrt(3) / 2 * weights[:-1]
    offsets = weights[-1] / 2 + network.bias
    worst = _Worst(centres.copy(), np.full(size, -np.inf), np.empty(size))
    units, ascent = np.empty((size, len(offsets))), np.empty(size)
    current = centres.copy()
    _move(current, rng.standard_normal(centres.shape), np.ones(size), centres, angle, angle)
    for step in range(steps + 1):
        np.matmul(current, slopes, out=units)
        _judge(units, offsets, network.readout, labels, is_hinge, current, worst, ascent)
        if step < steps:
            _move(current, units @ slopes.T, ascent, centres, _PATH_LENGTH * angle / steps, angle)
    return worst.directions, worst.outputs


@compiled_sums
def _judge(
    units: Array,
    offsets: Array,
    readout: Array,
    labels: Array,
    is_hinge: bool,
    current: Array,
    worst: _Worst,
    ascent: Array,
) -> None:
    """Keep the worst iterate. Turn `units` into ∂f/∂h, and give the sign to climb f with."""
    for point in range(len(units)):
        output = 0.0
        for unit in range(len(offsets)):
            before = units[point, unit] + offsets[unit]
            units[point, unit] = readout[unit] * (before >= 0)
            output += units[point, unit] * before
        # The hinge is flat where the margin is met, so the attack climbs -yf instead.
        if is_hinge:
            ascent[point] = -labels[point]
        elif output >= labels[point]:
            ascent[point] = 1.0
        else:
            ascent[point] = -1.0
        harm = ascent[point] * (output - labels[point])
        if harm > worst.harms[point]:
            worst.harms[point], worst.outputs[point] = harm, output
            for axis in range(current.shape[1]):
                worst.directions[point, axis] = current[point, axis]


@compiled_sums
def _move(
    current: Array, gradients: Array, signs: Array, centres: Array, length: float, angle: float
) -> None:
    """Take a tangent step of fixed length, return to the sphere, then turn back into the cap."""
    for point in range(len(current)):
        u, gradient, centre = current[point], gradients[point], centres[point]
        _blend(gradient, 1.0, u, -dot(gradient, u))
        stride = signs[point] * length / math.sqrt(dot(gradient, gradient) + _TINY)
        _blend(u, 1.0, gradient, stride)
        _blend(u, 1 / math.sqrt(dot(u, u)), u, 0.0)
        if dot(u, centre) < math.cos(angle):
            _blend(u, 1.0, centre, -dot(u, centre))
            _blend(u, math.sin(angle) / math.sqrt(dot(u, u) + _TINY), centre, math.cos(angle))


@compiled
def _blend(vector: Array, scale: float, other: Array, other_scale: float) -> None:
    """Set vector to scale·vector + other_scale·other."""
    for axis in range(len(vector)):
        vector[axis] = scale * vector[axis] + other_scale * other[axis]
