"""Stand-ins against autograd, and against the networks that they stand for."""

import math

import numpy as np
import pytest
import torch

from network import Simulation, empirical_ntk, train
from network.stand_in import StandIn
from network.steps.cpu.fused import FusedStep
from network.steps.dense import DenseStep
from network.steps.gpu.step import TritonStep
from spectral import Architecture, Problem, limits, sample_sphere
from tests.oracles import autograd

BIASED = Architecture(2, bias_std=0.4, train_readout=True)


@pytest.mark.parametrize("step", [FusedStep, DenseStep, TritonStep])
def test_a_sum_of_mirrored_blocks_steps_as_autograd_does(step, rng):
    if step is TritonStep:
        pytest.importorskip("triton")
    blocks, rate = 3, 0.2
    problem = Problem("x1", dim=3, architecture=BIASED, init="mirrored")
    network = StandIn(1, blocks).initial_model(problem, Simulation(6), [0], "float64", "cpu")
    layers = autograd.copy_layers(network)
    points, labels = sample_sphere(2, dim=3, rng=rng), rng.standard_normal(2)
    step(network, problem.optimiser).advance(
        points[None, :, None], labels[None, :, None], np.full(2, rate)
    )
    for point, label in zip(points, labels, strict=True):
        pairs = ([layer[2 * k : 2 * k + 2] for layer in layers] for k in range(blocks))
        output = sum(autograd.output(BIASED, pair, point[None]) for pair in pairs) / blocks**0.5
        gradients = torch.autograd.grad((label - output).square().sum() / 2, layers)
        with torch.no_grad():
            for layer, gradient in zip(layers, gradients, strict=True):
                layer -= rate * gradient
    for ours, theirs in zip(autograd.copy_layers(network), layers, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-12)


def test_blocks_have_a_kernel_as_random_as_their_total_width():
    problem, runs = Problem("x1", dim=3, architecture=Architecture(2), init="gaussian"), range(150)

    def spread(blocks, width):
        model = StandIn(1, blocks).initial_model(problem, Simulation(width), runs, "float32", "cpu")
        return np.std([empirical_ntk(model.run(run), np.eye(1, 3)).sum() for run in runs])

    # Each spread has a standard error of 6%. Blocks that were not independent would give 2.
    assert spread(4, 32) / spread(1, 128) == pytest.approx(1, rel=0.25)


def errors(problem, stand_in, runs=2, seed=0):
    simulation = Simulation(16, runs, seed, test_points=32, checkpoints=3, dtype="float64")
    return train(problem, simulation, progress=False, stand_in=stand_in).records["squared_error"]


def test_a_scale_is_a_smaller_target_where_the_output_starts_at_zero():
    scaled = errors(Problem("3*x1", noise=0.3, steps=60), StandIn(1 / 3))
    smaller = errors(Problem("x1", noise=0.1, steps=60), StandIn(1))
    np.testing.assert_allclose(scaled, 9 * smaller, rtol=1e-9)


def test_a_gaussian_start_is_kept_as_the_scale_vanishes():
    problem = Problem("x1", architecture=Architecture(2, "erf"), init="gaussian", steps=60)
    whole, lazy, lazier = (errors(problem, StandIn(scale, 2)) for scale in (1, 1e-4, 1e-6))
    # The linearised network does not depend on the scale. The error at step 0 never does.
    np.testing.assert_allclose(lazy, lazier, rtol=1e-3)
    np.testing.assert_allclose(lazy[:, 0], whole[:, 0], rtol=1e-12)
    assert np.all(lazy[:, -1] < lazy[:, 0] / 2)
    assert not math.isclose(lazy[0, -1], whole[0, -1], rel_tol=1e-3)


def test_stand_ins_have_their_own_streams_and_can_be_added_to():
    problem = Problem("x1", steps=30)
    assert StandIn(1).run_numbers(1)[0] >= limits.RUNS
    three = errors(problem, StandIn(1), runs=3)
    assert not np.isin(three, errors(problem, None, runs=3)).any()
    np.testing.assert_array_equal(three[2:], errors(problem, StandIn(1, first_run=2), runs=1))
