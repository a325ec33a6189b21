"""Adversarial training, and the robust loss that it aims to lower."""

from collections.abc import Iterator

import numpy as np

from network.adversarial.losses import LOSSES, loss_derivatives, loss_values
from network.adversarial.pgd import attack
from network.adversarial.two_layer import TwoLayer
from spectral import Dataset, lift, limits
from spectral.arrays import Array
from spectral.errors import require_choice
from spectral.robust.interpolant import cap_angle

_BYTES_PER_PRE_ACTIVATION = 32
"""A step holds about four float64 arrays of shape (points, units)."""
_GRIDS = {2: (1001, 2), 3: (21, 120)}
"""The rings and spokes of the grid on a cap, for each dim in which a grid can be dense."""
_RESTARTS, _ATTACK_STEPS = 5, 20


def adversarial_steps(
    network: TwoLayer,
    data: Dataset,
    *,
    radius: float,
    loss: str,
    lr: float,
    rng: np.random.Generator,
) -> Iterator[TwoLayer]:
    """Train without end: attack every point, then descend on the loss at the points found.

    Args:
        network: Where training starts. It is not changed.
        data: Directions with their labels.
        radius: How far the attacker may move a point of the domain. 0 is plain training.
        loss: "absolute" or "hinge".
        lr: The step size is lr·m^(-1/3), where m is the width.
        rng: Gives the attacks' random starts.

    Returns:
        An iterator over the network after each step.
    """
    require_choice("loss", loss, LOSSES)
    directions, labels = data.single_output()
    width = len(network.bias)
    size = limits.require_positive("lr", lr) * width ** (-1 / 3)
    limits.require_memory("Adversarial training", _BYTES_PER_PRE_ACTIVATION * len(labels) * width)
    while True:
        if radius:
            directions, outputs = attack(network, data, radius=radius, loss=loss, rng=rng)
        else:
            outputs = network(lift(directions))
        derivatives = loss_derivatives(loss, outputs, labels)
        gradient = network.gradient(lift(directions), size * derivatives)
        network = network.moved(network.change - gradient)
        yield network


def robust_loss(
    network: TwoLayer, data: Dataset, *, radius: float, loss: str, seed: int = 0
) -> tuple[float, float]:
    """Measure the loss and the accuracy at the worst point found near each data point.

    Arcs and caps are searched on a dense grid, and higher dimensions by repeated attacks.

    Args:
        network: The network to test.
        data: Directions with their labels.
        radius: How far a point of the domain may be moved.
        loss: "absolute" or "hinge".
        seed: Decides the attacks' random starts.

    Returns:
        A lower bound on the mean worst loss, and an upper bound on the robust accuracy.
    """
    centres, labels = data.single_output()
    if data.dim in _GRIDS:
        grids = (_cap_grid(centre, cap_angle(radius)) for centre in centres)
        outputs = np.array([network(lift(grid)) for grid in grids]).T
    else:
        rng = np.random.default_rng(seed)
        tried = [network(lift(centres))]
        for _ in range(_RESTARTS):
            _, found = attack(network, data, radius=radius, loss=loss, rng=rng, steps=_ATTACK_STEPS)
            tried.append(found)
        outputs = np.array(tried)
    worst = loss_values(loss, outputs, labels).max(axis=0)
    always_right = (outputs * labels > 0).all(axis=0)
    return float(worst.mean()), float(always_right.mean())


def _cap_grid(centre: Array, angle: float) -> Array:
    """Cover the directions within this angle of the centre, in rows."""
    rings, spokes = _GRIDS[len(centre)]
    turns = 2 * np.pi * np.arange(spokes) / spokes
    tilts = np.linspace(0, angle, rings)[:, None, None]
    # After the centre itself, the right singular vectors are a basis of its tangent space.
    tangents = np.linalg.svd(centre[None]).Vh[1:]
    around = np.column_stack([np.cos(turns), np.sin(turns)])[:, : len(tangents)] @ tangents
    return np.asarray(np.cos(tilts) * centre + np.sin(tilts) * around).reshape(-1, len(centre))
