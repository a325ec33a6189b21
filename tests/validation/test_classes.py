"""Real networks with several outputs and a test set."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from network import Simulation, train
from network.problem_model import initial_model
from spectral import Architecture, Dataset, Problem
from validation import validate


@pytest.fixture
def data(rng):
    points = rng.standard_normal((60, 4))
    return Dataset(points, points[:, :3].argmax(axis=1), classes="all").split(20)


@pytest.mark.parametrize("train_readout", [False, True])
def test_several_outputs_train_as_a_plain_torch_network_does(data, train_readout):
    network = Architecture(2, train_readout=train_readout)
    problem = Problem(data, architecture=network, init="gaussian", batch_size=None, steps=5, lr=1)
    simulation = Simulation(width=6, runs=1, dtype="float64", checkpoints=1)
    start = initial_model(problem, simulation, [0], "float64")
    weights = [start.matrix(layer)[0, :-1].clone().requires_grad_() for layer in (1, 2, 3)]

    def outputs(part):
        hidden = torch.relu(torch.tensor(part.points) @ weights[0]) / 6**0.5
        return torch.relu(hidden @ weights[1]) / 6**0.5 @ weights[2]

    def error(part):
        return (outputs(part) - torch.tensor(part.labels)).square().sum(dim=1).mean()

    optimiser = torch.optim.SGD(weights if train_readout else weights[:2], lr=1)
    for _ in range(5):
        optimiser.zero_grad()
        (error(data) / 2).backward()
        optimiser.step()
    records = train(problem, simulation).records
    assert records["squared_error"][0, -1] == pytest.approx(error(data).item(), rel=1e-12)
    assert records["held_out_squared_error"][0, -1] == pytest.approx(error(data.test).item())
    right = outputs(data.test).argmax(dim=1).numpy() == data.test.labels.argmax(axis=1)
    assert records["held_out_accuracy"][0, -1] == right.mean()


@pytest.mark.slow
def test_wide_networks_follow_the_predicted_scores(data):
    problem = Problem(data, architecture=Architecture(1), init="mirrored", batch_size=4, lr=1)
    problem, simulation = replace(problem, steps=100), Simulation(width=2000, runs=8)
    result = validate(problem, simulation, forecast=False)
    assert result.findings["verdict"] == "agrees"
    last = result.rows[-1]
    for name in ("held_out", "accuracy", "held_out_accuracy"):
        stderr = np.hypot(last[f"{name}_observed_stderr"], last[f"{name}_predicted_stderr"])
        assert abs(last[f"{name}_observed"] - last[f"{name}_predicted"]) < 3.5 * stderr < 0.1
    halved = validate(problem, simulation, kernel=0.5 * problem.training_kernel)
    assert halved.findings["verdict"] == "disagrees"
