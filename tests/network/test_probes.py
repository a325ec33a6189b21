"""Each probe's records against the same quantities, computed the obvious way."""

import math

import numpy as np
import pytest
import torch

from network import DegreeProbe, DriftProbe, Probe, Simulation, initialise, train
from network.probes.error import ErrorProbe
from spectral import Architecture, Problem, sample_sphere
from tests.oracles import autograd


class Snapshots(Probe):
    """Copies the weights at each checkpoint."""

    def __init__(self):
        self.taken = []

    def attach(self, network, problem, simulation, rng):
        return lambda: self.taken.append(autograd.copy_layers(network)) or {}


class Function:
    """Stands in for a model, so that a probe's answer is known in closed form."""

    def __init__(self, function):
        self.function = function

    def __call__(self, points):
        return torch.as_tensor(self.function(points))


@pytest.mark.parametrize(("init", "width"), [("symmetric", 80), ("mirrored", 12)])
def test_drift_matches_the_jacobians(init, width):
    architecture = Architecture(2)
    problem = Problem("2*x1", dim=3, architecture=architecture, init=init, steps=1)
    network = initialise(architecture, dim=3, width=width, init=init, dtype="float64")
    read = DriftProbe(points=6).attach(network, problem, Simulation(), np.random.default_rng(5))
    points, _ = problem.domain.draw(6, np.random.default_rng(5))
    first = autograd.copy_layers(network)
    at_start = read()
    for weights in network.trained_weights():
        weights += torch.as_tensor(np.random.default_rng(6).normal(0, 0.5, weights.shape))
    last, readings = autograd.copy_layers(network), read()

    # Each relu layer halves the variance, so Φ(1) = depth/2^depth.
    before, after = (autograd.tangent_kernels(architecture, w, points) / 0.5 for w in (first, last))
    signs = [autograd.pre_activations(architecture, w, points) for w in (first, last)]
    for layer in range(2):
        start, end = (w[layer][0, :-1].detach().numpy() for w in (first, last))
        flipped = [(a[layer] > 0) != (b[layer] > 0) for a, b in zip(*signs, strict=True)]
        expected = {
            "kernel_drift": np.abs(after[layer] - before[layer]).max(),
            "kernel_size": np.diag(after[layer]).mean(),
            "sign_flips": np.mean(flipped),
        }
        for name, value in expected.items():
            assert value > 0.01
            assert readings[name][layer] == pytest.approx(value, rel=1e-10), name
        # The probe finds a large matrix's norm by iteration, to 1e-3.
        movement = np.linalg.norm(end - start, 2) / np.linalg.norm(start, 2)
        assert readings["weight_movement"][layer] == pytest.approx(movement, rel=1e-3)
    for name in ("kernel_drift", "sign_flips", "weight_movement"):
        assert not at_start[name].any()


def test_drift_follows_the_weights_through_training():
    snapshots, problem = Snapshots(), Problem("sqrt(5)*x1", steps=600)
    simulation = Simulation(200, 1, checkpoints=2)
    records = train(problem, simulation, probes=[DriftProbe(), snapshots]).records
    matrices = [layers[3][0, :-1].detach().numpy() for layers in snapshots.taken]
    moved = [np.linalg.norm(matrix - matrices[0], 2) for matrix in matrices]
    np.testing.assert_allclose(
        records["weight_movement"][0, :, 3], moved / np.linalg.norm(matrices[0], 2), rtol=1e-3
    )
    # The symmetric start silences the three lower layers, up to rounding, and training wakes them.
    sizes = records["kernel_size"][0, :, :3]
    assert sizes[0].max() < 1e-10 and sizes[-1].min() > 1e-3
    # A kernel that started at 0 has drifted by at least its mean diagonal.
    assert np.all(records["kernel_drift"][0, -1, :3] > sizes[-1])


def test_the_error_probe_measures_from_the_initial_output():
    problem, simulation = Problem("x1 + x2*x3", dim=3), Simulation(test_points=50)
    model = Function(lambda x: 1 + x[:, 0])
    read = ErrorProbe().attach(model, problem, simulation, np.random.default_rng(1))
    assert not read()["learned"].any()
    model.function = lambda x: 1 + 1.25 * x[:, 0] + 0.5 * x[:, 1] * x[:, 2]
    readings, x = read(), sample_sphere(50, dim=3, rng=np.random.default_rng(1))
    # The output has gained a quarter of the degree 1 part and half of the degree 2 part.
    np.testing.assert_allclose(readings["learned"], [0.25, 0.5], rtol=1e-12)
    errors = 1 + 0.25 * x[:, 0] - 0.5 * x[:, 1] * x[:, 2]
    assert readings["squared_error"] == pytest.approx(np.mean(errors**2), rel=1e-12)
    np.testing.assert_array_equal(readings["outputs"], model.function(x))


def test_the_degree_probe_splits_a_known_error(rng):
    problem, simulation = Problem("x1", dim=3), Simulation(test_points=200)
    model = Function(lambda x: 0.4 * x[:, 0] + 0.3 + x[:, 1] * x[:, 2])
    found = [
        DegreeProbe(4).attach(model, problem, simulation, rng)()["degree_energy"] for _ in range(60)
    ]
    # On the sphere in dim 3, E x1² = 1/3 and E x2²x3² = 1/15.
    expected = np.array([0.3**2, 0.6**2 / 3, 1 / 15, 0, 0])
    # Fitting the one part takes a share of about 2/200 from the other degrees.
    margin = 4 * np.std(found, axis=0) / math.sqrt(len(found)) + 0.01 * expected
    assert np.all(np.abs(np.mean(found, axis=0) - expected) < margin)
    assert margin.max() < 0.015
