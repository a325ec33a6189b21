"""Each named activation's torch form, against its kernel and against autograd."""

import pytest

from network import Simulation, empirical_ntk, initialise, train
from spectral import Architecture, Problem, gram_matrix, ntk, sample_sphere
from tests.network.test_tangent import within_error

NAMES = [
    *("silu", "softplus", "sigmoid", "cos", "linear", "elu", "selu", "relu^2", "relu^1.5"),
    "max(-1, min(1, x))",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_finite_networks_have_the_kernel(name, rng):
    architecture = Architecture(2, name, 0.9, 0.3, train_readout=True)
    points, width = sample_sphere(3, dim=3, rng=rng), 600
    count = 250 if name == "relu^2" else 60  # Its kernel holds eighth powers, and varies more.
    networks = (
        initialise(architecture, dim=3, width=width, init="gaussian", seed=[rng])
        for _ in range(count)
    )
    kernels = [empirical_ntk(network, points).sum(axis=0) for network in networks]
    assert within_error(kernels, gram_matrix(ntk(architecture), points), width)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_it_trains(name):
    architecture = Architecture(1, name, bias_std=0.5)
    lr = 0.3 / ntk(architecture).trace
    problem = Problem("x1", 3, architecture, "mirrored", steps=200, lr=lr, noise=0)
    runs = train(problem, Simulation(width=200, runs=1, checkpoints=1), progress=False)
    [errors] = runs.records["squared_error"]
    assert errors[-1] < 0.1 * errors[0]
