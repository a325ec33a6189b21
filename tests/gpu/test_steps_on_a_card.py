"""Every back end that runs on a GPU, against autograd on the CPU in float64."""

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from network import DegreeProbe, DriftProbe, Simulation, train
from network.stand_in import StandIn
from network.steps.autograd import AutogradStep
from network.steps.dense import DenseStep
from network.steps.gpu.step import TritonStep
from spectral import Architecture, Dataset, Problem
from tests.oracles import autograd
from tests.oracles.steps import FULL, compare

pytestmark = pytest.mark.gpu

BACK_ENDS = [(TritonStep, 1), (DenseStep, 1), (DenseStep, 7), (AutogradStep, 3)]
# Each call takes a plain step or single graphs, and a graph of several steps.
LONG = {"steps": 38, "at_once": 19, "device": "cuda:0"}
ON_CARD = Simulation(width=64, runs=5, dtype="float64", device="cuda", checkpoints=3)


@pytest.mark.parametrize(("kind", "batch"), BACK_ENDS)
@pytest.mark.parametrize("activation", autograd.ACTIVATIONS)
def test_each_activation(kind, batch, activation, rng):
    architecture = Architecture(3, activation, **FULL | {"weight_std": 0.9})
    compare(kind, architecture, rng, init="mirrored", batch=batch, **LONG)


@pytest.mark.parametrize(("kind", "batch"), BACK_ENDS)
@pytest.mark.parametrize("init", ["symmetric", "mirrored", "gaussian"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_papers_network(kind, batch, init, dtype, rng):
    compare(kind, Architecture(), rng, init=init, batch=batch, dtype=dtype, runs=5, **LONG)


@pytest.mark.parametrize(("kind", "batch"), BACK_ENDS)
@pytest.mark.parametrize(("momentum", "residual"), [(0.9, None), (1e-4, None), (0, 0.6), (0.5, 1)])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_momentum_and_skip_paths(kind, batch, momentum, residual, activation, rng):
    architecture = Architecture(3, activation, residual=residual, **FULL | {"weight_std": 0.7})
    compare(kind, architecture, rng, init="gaussian", batch=batch, momentum=momentum, **LONG)


@pytest.mark.parametrize(
    ("depth", "width", "dim"),
    [(1, 2, 2), (3, 1, 3), (2, 16, 300), (2, 256, 3), (3, 1100, 70), (1, 2_100_000, 2)],
)
def test_sizes_at_the_edges_of_tiles_and_grids(depth, width, dim, rng):
    architecture = Architecture(depth, "relu" if width > 2 else "abs", **FULL)
    options = {"width": width, "dim": dim, "runs": 1, "device": "cuda:0"}
    compare(TritonStep, architecture, rng, init="gaussian", **options)


def ten_classes():
    rng = np.random.default_rng(0)
    return Dataset(rng.standard_normal((60, 8)), np.arange(60) % 10, classes="all")


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (Problem("x1*x2", steps=2500), {"probes": [DegreeProbe(), DriftProbe()]}),
        (Problem("x1", steps=300, batch_size=9, momentum=0.8, schedule="inverse"), {}),
        (Problem("x1", steps=100, init="gaussian"), {"stand_in": StandIn(0.1, blocks=16)}),
        (Problem("x1", steps=30, lr=0.01), {"optimiser": torch.optim.Adam}),
        (Problem(ten_classes(), steps=100, batch_size=None), {}),
    ],
)
def test_training_records_what_it_does_on_the_cpu(problem, options):
    on_card = train(problem, ON_CARD, **options)
    on_cpu = train(problem, replace(ON_CARD, device="cpu"), **options)
    assert on_card.device == "cuda"
    for name, values in on_cpu.records.items():
        # The drift's spectral norms are found to three digits only.
        tolerance = 1e-3 if name == "weight_movement" else 1e-7
        np.testing.assert_allclose(on_card.records[name], values, rtol=tolerance, atol=1e-10)


def errors(problem, **changes):
    simulation = replace(ON_CARD, dtype="float32", width=300, **changes)
    return train(problem, simulation).records["squared_error"]


def test_a_seed_gives_the_same_bits_whatever_else_is_recorded_or_trained():
    problem = Problem("x1", steps=500)
    first = errors(problem)
    np.testing.assert_array_equal(errors(problem), first)
    np.testing.assert_array_equal(errors(problem, runs=2, threads=1), first[:2])
    np.testing.assert_array_equal(errors(problem, checkpoints=[7, 100])[:, -1], first[:, -1])


def test_several_threads_share_a_card():
    problems = [Problem("x1", steps=200 + n, batch_size=1 + n % 2) for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(errors, problems))
    for problem, found in zip(problems, together, strict=True):
        np.testing.assert_array_equal(found, errors(problem))


@pytest.mark.parametrize("batch", [1, 4])
def test_training_gives_its_memory_back(batch):
    held = []
    for _ in range(4):
        errors(Problem("x1", steps=50, batch_size=batch))
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[-1] <= held[1]
