"""What the loop feeds a network: its samples, its step sizes and its starting weights."""

import numpy as np
import pytest
import torch

from network import Probe, Simulation, initialise, train
from network.execution import choose_execution
from network.problem_model import initial_model
from network.sampling import Stream, first_samples, streams
from spectral import Architecture, Dataset, Problem, limits
from tests.oracles import autograd


class FirstLayer(Probe):
    def attach(self, network, problem, simulation, rng):
        return lambda: {"weights": network.matrix(1).numpy().copy()}


def assert_trains_like_autograd(problem, points, labels, rates):
    simulation = Simulation(6, 1, test_points=16, checkpoints=[3], dtype="float64")
    found = train(problem, simulation, probes=[FirstLayer()]).records["weights"][0, -1]
    layers = autograd.copy_layers(initial_model(problem, simulation, [0], "float64"))
    for batch in zip(points, labels, rates, strict=True):
        autograd.sgd_step(problem.architecture, layers, *batch)
    np.testing.assert_allclose(found, layers[0].detach(), rtol=0, atol=1e-12)


def test_a_schedule_runs_on_across_blocks_of_samples():
    # A block holds 2^17 coordinates, which is 4 of these steps.
    problem = Problem("x1", 32, Architecture(1), steps=10, schedule="inverse", batch_size=1024)
    rates = problem.lr / np.arange(1, 11)
    assert_trains_like_autograd(problem, *first_samples(problem, 0, 0, 10), rates)


def test_the_full_batch_is_every_point_with_its_own_label(rng):
    data = Dataset(rng.standard_normal((7, 3)), rng.standard_normal(7))
    problem = Problem(data, architecture=Architecture(2), steps=5, batch_size=None)
    assert_trains_like_autograd(problem, [data.points] * 5, [data.labels] * 5, [problem.lr] * 5)


def test_samples_are_fresh_and_carry_the_stated_noise():
    points, labels = first_samples(Problem("x1", steps=5000, noise=0.3), 0, 0, 5000)
    assert len(np.unique(points[:, 0, 0])) == 5000
    # The standard deviation of n normal numbers has the relative error 1/√(2n), here 1%.
    assert np.std(labels - points[:, :, 0]) == pytest.approx(0.3, rel=0.04)


def test_no_two_streams_are_the_same():
    purposes = Stream.WEIGHTS, Stream.SAMPLES, Stream.PROBES
    generators = [rng for seed in (0, 1) for use in purposes for rng in streams(seed, [0, 1], use)]
    assert len({rng.random() for rng in generators}) == 2 * 3 * 2


@pytest.mark.parametrize("init", ["symmetric", "mirrored"])
def test_the_output_starts_at_zero_even_with_biases(init, rng):
    architecture = Architecture(2, "gelu", bias_std=0.7, train_readout=True)
    network = initialise(architecture, dim=3, width=20, init=init, dtype="float64")
    assert network(rng.standard_normal((9, 3))).abs().max() < 1e-14


def test_a_fixed_readout_is_signs_and_a_trained_one_is_normal():
    fixed, trained = (
        initialise(Architecture(1, train_readout=trains), dim=2, width=4000, init="gaussian")
        for trains in (False, True)
    )
    assert torch.unique(fixed.readout[0, :-1]).tolist() == [-1, 1]
    # A standard normal number has E|a| = √(2/π), with a standard deviation of 0.6.
    mean_size = float(trained.readout.abs().mean())
    assert mean_size == pytest.approx((2 / np.pi) ** 0.5, abs=4 * 0.6 / 4000**0.5)


def test_the_precision_suits_the_last_step_of_a_schedule():
    def dtype(schedule):
        return choose_execution(Problem("x1", steps=10**5, schedule=schedule), Simulation()).dtype

    # An update is about lr·√(E y²·Φ(1)/weights) = 4e-5, and the schedule divides it by 100,000.
    assert (dtype("constant"), dtype("inverse")) == ("float32", "float64")


def test_no_more_runs_are_in_flight_than_fit(monkeypatch):
    simulation = Simulation(width=5000, threads=8, dtype="float32", device="cpu")
    # A run's weights take 4·3·5000² = 3e8 bytes, and runs may fill 80% of the memory.
    monkeypatch.setattr(limits, "available_memory", lambda: 10**9)
    assert choose_execution(Problem("x1"), simulation).workers == 2
    assert choose_execution(Problem("x1", init="mirrored"), simulation).workers == 1
    assert choose_execution(Problem("x1"), simulation, extra_bytes=2e8).workers == 1
