"""A run that is split among threads gives the same bits as on one."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from network import Simulation, train
from network.models import blocks
from network.steps import dense
from network.steps.cpu import fused, team
from spectral import Architecture, Problem

FULL = {"weight_std": 1.3, "bias_std": 0.4, "train_readout": True}


@pytest.fixture
def sizes(monkeypatch):
    """Let narrow runs have teams, use the whole team every time, and list the teams' sizes."""
    used = []

    class Always:
        def __init__(self, size):
            self.size = size

        def run(self, work, steps):
            used.append(self.size)
            work(self.size)

    monkeypatch.setattr(blocks, "_SHORTEST_BLOCK", 1)
    monkeypatch.setattr(fused, "Pace", Always)
    monkeypatch.setattr(dense, "Pace", Always)
    return used


@pytest.mark.parametrize("batch", [1, 5, 70])
@pytest.mark.parametrize(
    ("architecture", "options", "width", "dtype"),
    [
        (Architecture(3), {}, 300, "float32"),
        (Architecture(2, **FULL), {"init": "mirrored", "momentum": 0.8}, 129, "float64"),
        (Architecture(3, residual=0.5, **FULL), {"init": "gaussian", "dim": 400}, 270, "float32"),
        (Architecture(2, bias_std=0.3), {"init": "gaussian"}, 6, "float64"),
    ],
)
def test_the_weights_do_not_depend_on_the_threads(
    sizes, architecture, options, width, dtype, batch
):
    problem = Problem(
        "x1", architecture=architecture, steps=3, lr=0.02, batch_size=batch, **options
    )
    simulation = Simulation(width, runs=1, test_points=16, checkpoints=1, dtype=dtype, device="cpu")
    one, *teams = (
        train(problem, replace(simulation, threads=threads), keep_networks=True).networks[0]
        for threads in (1, 2, 3)
    )
    assert set(sizes) == {1, 2, 3}
    for network in teams:
        assert torch.equal(network.weights, one.weights)
        assert torch.equal(network.readout, one.readout)


@pytest.mark.parametrize("momentum", [0, 0.5])
def test_matrix_products_in_blocks_match_whole_ones_on_any_threads(monkeypatch, sizes, momentum):
    architecture = Architecture(2, "softplus", **FULL)
    problem = Problem("x1", 5, architecture, "mirrored", steps=3, lr=0.02, momentum=momentum)

    def weights(threads):
        simulation = Simulation(150, runs=1, dtype="float64", device="cpu", threads=threads)
        return train(problem, simulation, keep_networks=True).networks[0].weights

    monkeypatch.setattr(blocks, "_SHORTEST_BLOCK", 1000)
    whole = weights(1)
    monkeypatch.setattr(blocks, "_SHORTEST_BLOCK", 40)
    one = weights(1)
    torch.testing.assert_close(one, whole, rtol=0, atol=1e-13)
    assert torch.equal(weights(2), one) and torch.equal(weights(5), one)
    assert set(sizes) == {1, 2}


def test_only_threads_that_runs_leave_over_join_teams(sizes):
    problem = Problem("x1", architecture=Architecture(1), steps=1)
    train(problem, Simulation(16, runs=2, threads=5, device="cpu"))
    train(problem, Simulation(16, runs=5, threads=5, device="cpu"))
    assert sizes == [2] * 2 + [1] * 5


@pytest.mark.parametrize(("cost_of_team", "mostly"), [(0.5, 4), (3.0, 1)])
def test_a_team_is_used_while_it_is_faster(monkeypatch, cost_of_team, mostly):
    now, used, pace = [0.0], [], team.Pace(4)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def work(size):
        used.append(size)
        now[0] += 1 if size == 1 else cost_of_team

    for _ in range(100):
        pace.run(work, steps=1)
    assert np.mean(np.array(used) == mostly) > 0.9
    assert len(set(used[50:])) == 2


def test_nobody_begins_if_a_thread_cannot_start(monkeypatch):
    start, started, worked = threading.Thread.start, [], []

    def start_only_one(thread):
        if started:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    with pytest.raises(RuntimeError, match="new thread"):
        team.run_together(worked.append, 3)
    started[0].join(timeout=10)
    assert not started[0].is_alive() and not worked
