"""The two-layer network, its attacker and its pseudo-network."""

from itertools import islice

import numpy as np
import pytest
import torch

from network import TwoLayer, adversarial_steps, approximate, attack, robust_loss
from network.adversarial.losses import loss_values
from spectral import Dataset, RobustInterpolant, lift, sample_sphere, two_layer_kernel
from spectral.robust.interpolant import cap_angle
from spectral.targets.zonal import ZonalTarget, zonal_coefficients
from tests.oracles.adversarial import autograd_step
from validation import toy_data
from validation.reporting.statistics import power_law


@pytest.mark.parametrize("loss", ["hinge", "absolute"])
def test_adversarial_training_matches_autograd(loss, rng):
    data = Dataset(rng.standard_normal((7, 4)), rng.choice([-1, 1], 7))
    network = TwoLayer.draw(dim=5, width=50, seed=1)
    steps = adversarial_steps(
        network, data, radius=0.3, loss=loss, lr=0.5, rng=np.random.default_rng(2)
    )
    weights, same = torch.tensor(network.start, requires_grad=True), np.random.default_rng(2)
    for trained in islice(steps, 20):
        autograd_step(weights, network, data, 0.3, loss, 0.5, same)
        np.testing.assert_allclose(trained.start + trained.change, weights.detach(), atol=1e-10)


def test_the_attack_stays_in_reach_and_bounds_the_grid_from_below(rng):
    data, network = toy_data("cube"), TwoLayer.draw(dim=4, width=200)
    found, outputs = attack(network, data, radius=0.3, loss="absolute", rng=rng)
    assert np.linalg.norm(lift(found) - lift(data.points), axis=1).max() <= 0.3 + 1e-12
    np.testing.assert_allclose(np.linalg.norm(lift(found), axis=1), 1)
    np.testing.assert_allclose(outputs, network(lift(found)))
    clean, attacked = (
        loss_values("absolute", f, data.labels).mean()
        for f in (network(lift(data.points)), outputs)
    )
    # The grid has a finite spacing, so it may miss the worst point by a little.
    assert clean < attacked <= robust_loss(network, data, radius=0.3, loss="absolute")[0] + 1e-4


def test_the_network_has_its_kernel(rng):
    directions, errors, widths = sample_sphere(32, dim=7, rng=rng), [], [2**8, 2**11, 2**14]
    points, expected = lift(directions), two_layer_kernel()(directions @ directions.T)
    for width in widths:
        actives = (
            TwoLayer.draw(dim=8, width=width, seed=rng).before(points) >= 0 for _ in range(20)
        )
        errors.append(
            [
                np.abs(points @ points.T * (a @ a.T.astype(float)) / width - expected).max()
                for a in actives
            ]
        )
        # An entry is a mean of terms in [0, 1], so this is at least six standard errors.
        assert max(errors[-1]) < 3 / width**0.5
    # The error of a mean falls as 1/√width.
    assert power_law(widths, np.mean(errors, axis=1))[0] == pytest.approx(-0.5, abs=0.1)


@pytest.mark.parametrize(
    ("power", "dim", "expected"),
    [  # A separate implementation measured these means over 10 seeds, to be met within 40%.
        (3, 3, [0.127, 0.033, 0.0136]),
        (6, 3, [0.149, 0.042, 0.0156]),
        (3, 10, [0.186, 0.046, 0.0170]),
    ],
)
@pytest.mark.slow
def test_a_pseudo_network_approximates_a_zonal_polynomial(power, dim, expected, rng):
    coefficients = zonal_coefficients(
        lambda s: ((3 * s + 1) / 4) ** power, dim=dim, max_degree=power
    )
    target, widths, errors = (
        ZonalTarget(np.eye(1, dim), coefficients[None], "power"),
        [2**10, 2**14, 2**17],
        [],
    )
    for width in widths * 10:
        network = approximate(
            TwoLayer.draw(dim=dim + 1, width=width, seed=rng), target, max_degree=power
        )
        points = lift(sample_sphere(128, dim=dim, rng=rng))
        errors.append(
            np.abs(network.pseudo(points) - (points @ lift(np.eye(dim)[0])) ** power).max()
        )
    means = np.reshape(errors, (10, 3)).mean(axis=0)
    np.testing.assert_allclose(means, expected, rtol=0.4)
    assert power_law(widths, means)[0] == pytest.approx(-0.5, abs=0.1)


def test_the_cubes_weights_fit_only_as_a_pseudo_network(rng):
    cube, errors = toy_data("cube"), []
    target, directions = RobustInterpolant(cube, radius=0.2), sample_sphere(2500, dim=3, rng=rng)
    near, corner = np.nonzero(directions @ cube.points.T >= np.cos(cap_angle(0.2)))
    for _ in range(5):
        network = approximate(TwoLayer.draw(dim=4, width=2**17, seed=rng), target, max_degree=16)
        errors.append(
            [
                np.abs(f(lift(directions[near])) - cube.labels[corner]).max()
                for f in (network.pseudo, network)
            ]
        )
    pseudo, real = np.mean(errors, axis=0)
    # A separate implementation measured 0.195 and 1.09 at this width.
    assert pseudo < 0.35
    assert real > 0.9


@pytest.mark.parametrize("pseudo", [False, True])
def test_gradients_match_autograd(pseudo, rng):
    network = TwoLayer.draw(dim=4, width=30).moved(rng.normal(0, 0.3, (4, 30)))
    points, derivatives = lift(sample_sphere(9, dim=3, rng=rng)), rng.standard_normal(9)
    change, x = torch.tensor(network.change, requires_grad=True), torch.tensor(points)
    start = torch.tensor(points @ network.start + network.bias)
    units = (x @ change) * (start >= 0) if pseudo else torch.relu(start + x @ change)
    outputs = units @ torch.tensor(network.readout)
    (outputs * torch.tensor(derivatives)).mean().backward()
    np.testing.assert_allclose((network.pseudo if pseudo else network)(points), outputs.detach())
    np.testing.assert_allclose(network.gradient(points, derivatives, pseudo=pseudo), change.grad)


def test_the_radius_is_that_of_the_unit_that_moved_most():
    change = np.zeros((3, 8))
    change[:2, 0], change[2, 1] = [3, 4], 1
    # R = m^(2/3)·max‖ΔW_r‖ = 4·5.
    assert TwoLayer.draw(dim=3, width=8).moved(change).radius == pytest.approx(20)


@pytest.mark.parametrize(("dim", "tolerance"), [(2, 1e-12), (3, 1e-4), (5, 1e-2)])
def test_the_robust_loss_of_a_linear_function(dim, tolerance):
    # One unit that is always active, less one that is constant, gives f = u_1.
    start = np.zeros((dim + 1, 2))
    start[0, 0] = 2 / 3**0.5
    network = TwoLayer(start, np.array([2.0, 2.0]), np.array([1.0, -1.0]), np.zeros_like(start))
    # A cap of radius ρ has the angle 2·asin(ρ/√3). The last point is right only until attacked.
    angles, reach = np.array([0.5, 1.0, 1.45]), 2 * np.arcsin(0.3 / 3**0.5)
    points = np.zeros((3, dim))
    points[:, 0], points[:, 1] = np.cos(angles), np.sin(angles)
    loss, accuracy = robust_loss(network, Dataset(points, np.ones(3)), radius=0.3, loss="hinge")
    # An arc's grid holds the worst point, a cap's comes near it, and an attack only approaches it.
    shortfall = np.mean(1 - np.cos(angles + reach)) - loss
    assert -1e-12 < shortfall < tolerance
    assert accuracy == pytest.approx(2 / 3)
