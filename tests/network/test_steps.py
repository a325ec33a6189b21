"""Every back end against autograd and torch.optim.SGD, step for step."""

import pytest

from network.steps.autograd import AutogradStep
from network.steps.cpu.fused import FusedStep
from network.steps.dense import DenseStep
from network.steps.gpu.step import TritonStep
from spectral import Architecture
from tests.oracles import autograd
from tests.oracles.steps import FULL, compare


@pytest.mark.parametrize("activation", autograd.ACTIVATIONS)
@pytest.mark.parametrize("batch", [1, 3])
def test_each_activation(activation, batch, rng):
    architecture = Architecture(3, activation, **FULL)
    compare(DenseStep, architecture, rng, init="gaussian", batch=batch)
    compare(AutogradStep, architecture, rng, init="mirrored", batch=batch)
    if FusedStep.suits(architecture, batch):
        compare(FusedStep, architecture, rng, init="mirrored", batch=batch)


@pytest.mark.parametrize("kind", [FusedStep, DenseStep, AutogradStep])
@pytest.mark.parametrize("init", ["symmetric", "mirrored", "gaussian"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("batch", [1, 70])
def test_the_papers_network(kind, init, dtype, batch, rng):
    compare(kind, Architecture(), rng, init=init, batch=batch, dtype=dtype)


@pytest.mark.parametrize(
    ("depth", "width", "dim"), [(1, 2, 2), (3, 1, 3), (2, 16, 300), (2, 256, 3), (3, 300, 70)]
)
@pytest.mark.parametrize("batch", [1, 2])
def test_sizes_at_the_edges_of_tiles(depth, width, dim, batch, rng):
    for options in ({}, FULL):
        architecture = Architecture(depth, "relu" if width > 2 else "abs", **options)
        compare(FusedStep, architecture, rng, init="gaussian", batch=batch, width=width, dim=dim)


@pytest.mark.parametrize(
    ("architecture", "init", "dtype", "width"),
    [
        (Architecture(), "symmetric", "float32", 38),
        (Architecture(2), "gaussian", "float64", 270),
        (Architecture(1, "abs"), "gaussian", "float64", 1030),
        (Architecture(3, "leaky_relu(0.1)", **FULL), "mirrored", "float64", 38),
        (Architecture(2, "tanh", residual=0.5, **FULL), "gaussian", "float64", 16),
    ],
)
def test_triton_kernels_in_the_interpreter(architecture, init, dtype, width, rng):
    pytest.importorskip("triton")
    compare(TritonStep, architecture, rng, init=init, dtype=dtype, width=width, steps=2)


@pytest.mark.parametrize("kind", [FusedStep, DenseStep, AutogradStep])
@pytest.mark.parametrize(("momentum", "residual"), [(0.9, None), (0, 0.6), (0.7, 1.5)])
@pytest.mark.parametrize(("activation", "batch"), [("relu", 1), ("relu", 70), ("tanh", 1)])
def test_momentum_and_skip_paths(kind, momentum, residual, activation, batch, rng):
    for options, dtype in ((FULL, "float64"), ({}, "float32")):
        architecture = Architecture(3, activation, residual=residual, **options)
        compare(
            kind, architecture, rng, init="mirrored", batch=batch, dtype=dtype, momentum=momentum
        )


@pytest.mark.parametrize("momentum", [1e-30, 0.01, 0.5, 0.9999])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_momentum_over_several_stretches_in_which_units_rest(momentum, dtype, rng):
    options = {"dtype": dtype, "steps": 70, "at_once": 35, "momentum": momentum}
    compare(FusedStep, Architecture(3, weight_std=0.7), rng, init="gaussian", width=17, **options)


@pytest.mark.parametrize(("momentum", "residual"), [(1e-4, None), (0, 0.6), (0.9, 1.5)])
def test_triton_kernels_with_momentum_and_skip_paths(momentum, residual, rng):
    pytest.importorskip("triton")
    architecture = Architecture(3, residual=residual, **FULL)
    options = {"steps": 4, "at_once": 4 if residual is None else 2, "momentum": momentum}
    compare(TritonStep, architecture, rng, init="gaussian", width=20, **options)
