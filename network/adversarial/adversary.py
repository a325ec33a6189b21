"""The projected-gradient attack inside the domain, and adversarial training."""

import math
from collections.abc import Iterator

import numpy as np

from network.adversarial.two_layer import TwoLayer
from network.steps.simd import compiled, compiled_sums, dot
from spectral import Dataset, lift, limits
from spectral.arrays import Array
from spectral.errors import require_choice
from spectral.robust.interpolant import cap_angle

LOSSES = ("absolute", "hinge")


def loss_values(loss: str, outputs: Array, labels: Array) -> Array:
    """Give |f - y| or max(0, 1 - yf)."""
    require_choice("loss", loss, LOSSES)
    return np.asarray(
        np.abs(outputs - labels) if loss == "absolute" else np.maximum(0, 1 - labels * outputs)
    )


def loss_derivatives(loss: str, outputs: Array, labels: Array) -> Array:
    """Give the loss's derivative in f."""
    return np.asarray(
        np.sign(outputs - labels) if loss == "absolute" else -labels * (labels * outputs < 1)
    )


def attack(
    network: TwoLayer,
    data: Dataset,
    *,
    radius: float,
    loss: str,
    rng: np.random.Generator,
    steps: int = 3,
) -> tuple[Array, Array]:
    """Search near each point for a high loss. Give the worst directions found, and f at them.

    The search starts at a random offset, and takes tangent steps of 2.5/steps times the cap's
    angle. What it finds is a lower bound on the robust loss.
    """
    require_choice("loss", loss, LOSSES)
    centres, labels = data.labelled()
    angle, steps = cap_angle(radius), limits.require_integer("steps", steps, 1, 10_000)
    weights = network.start + network.change
    slopes, offsets = math.sqrt(3) / 2 * weights[:-1], weights[-1] / 2 + network.bias
    current, worst = centres.copy(), centres.copy()
    harms, outputs = np.full(len(labels), -np.inf), np.empty(len(labels))
    units, ascent = np.empty((len(labels), len(offsets))), np.empty(len(labels))
    _move(current, rng.standard_normal(centres.shape), np.ones(len(labels)), centres, angle, angle)
    for step in range(steps + 1):
        np.matmul(current, slopes, out=units)
        _judge(
            units,
            offsets,
            network.readout,
            labels,
            loss == "hinge",
            current,
            worst,
            harms,
            outputs,
            ascent,
        )
        if step < steps:
            _move(current, units @ slopes.T, ascent, centres, 2.5 * angle / steps, angle)
    return worst, outputs


@compiled_sums
def _judge(
    units: Array,
    offsets: Array,
    readout: Array,
    labels: Array,
    hinge: bool,
    current: Array,
    worst: Array,
    harms: Array,
    outputs: Array,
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
        ascent[point] = -labels[point] if hinge else 1.0 if output >= labels[point] else -1.0
        harm = ascent[point] * (output - labels[point])
        if harm > harms[point]:
            harms[point], outputs[point] = harm, output
            for axis in range(current.shape[1]):
                worst[point, axis] = current[point, axis]


@compiled_sums
def _move(
    current: Array, gradients: Array, signs: Array, centres: Array, length: float, angle: float
) -> None:
    """Take a tangent step of fixed length, return to the sphere, then turn back into the cap."""
    for point in range(len(current)):
        u, gradient, centre = current[point], gradients[point], centres[point]
        _blend(gradient, 1.0, u, -dot(gradient, u))
        _blend(
            u, 1.0, gradient, signs[point] * length / math.sqrt(dot(gradient, gradient) + 1e-300)
        )
        _blend(u, 1 / math.sqrt(dot(u, u)), u, 0.0)
        if dot(u, centre) < math.cos(angle):
            _blend(u, 1.0, centre, -dot(u, centre))
            _blend(u, math.sin(angle) / math.sqrt(dot(u, u) + 1e-300), centre, math.cos(angle))


@compiled
def _blend(vector: Array, scale: float, other: Array, other_scale: float) -> None:
    for axis in range(len(vector)):
        vector[axis] = scale * vector[axis] + other_scale * other[axis]


def adversarial_steps(
    network: TwoLayer,
    data: Dataset,
    *,
    radius: float,
    loss: str,
    lr: float,
    rng: np.random.Generator,
) -> Iterator[TwoLayer]:
    """Yield the network after each step: attack every point, then descend by lr·m^(-1/3).

    A radius of 0 is plain training.
    """
    require_choice("loss", loss, LOSSES)
    directions, labels = data.labelled()
    size = limits.require_positive("lr", lr) * len(network.bias) ** (-1 / 3)
    limits.require_memory("Adversarial training", 32 * len(labels) * len(network.bias))
    while True:
        if radius:
            directions, outputs = attack(network, data, radius=radius, loss=loss, rng=rng)
        else:
            outputs = network(lift(directions))
        gradient = network.gradient(
            lift(directions), size * loss_derivatives(loss, outputs, labels)
        )
        network = network.moved(network.change - gradient)
        yield network


def robust_loss(
    network: TwoLayer, data: Dataset, *, radius: float, loss: str, seed: int = 0
) -> tuple[float, float]:
    """Give a lower bound on the mean worst loss, and an upper bound on the robust accuracy.

    Arcs and caps are searched on a dense grid, and higher dimensions by repeated attacks.
    """
    centres, labels = data.labelled()
    if data.dim <= 3:
        outputs = np.array(
            [network(lift(_cap_grid(centre, cap_angle(radius)))) for centre in centres]
        ).T
    else:
        rng = np.random.default_rng(seed)
        found = [
            attack(network, data, radius=radius, loss=loss, rng=rng, steps=20)[1] for _ in range(5)
        ]
        outputs = np.array([network(lift(centres)), *found])
    worst = loss_values(loss, outputs, labels).max(axis=0)
    return float(worst.mean()), float(np.mean((outputs * labels > 0).all(axis=0)))


def _cap_grid(centre: Array, angle: float) -> Array:
    rings, spokes = (1001, 2) if len(centre) == 2 else (21, 120)
    turns, tilts = (
        2 * np.pi * np.arange(spokes) / spokes,
        np.linspace(0, angle, rings)[:, None, None],
    )
    tangents = np.linalg.svd(centre[None])[2][1:]
    around = np.column_stack([np.cos(turns), np.sin(turns)])[:, : len(tangents)] @ tangents
    return np.asarray(np.cos(tilts) * centre + np.sin(tilts) * around).reshape(-1, len(centre))
