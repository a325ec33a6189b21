"""`train` with a user's module or optimiser does what a plain PyTorch loop does."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import LBFGS, SGD, Adam, AdamW, RMSprop

from network import DegreeProbe, DriftProbe, Network, Simulation, empirical_ntk, train
from network.own.linearised import Linearised
from network.sampling import first_samples
from spectral import Architecture, Dataset, DivergenceError, InputError, Problem, limits
from tests.oracles.modules import DIM, ZOO, fourier_filter, mlp

PROBLEM = Problem("x1 + x2*x3", dim=DIM, steps=12, lr=0.05, batch_size=4, schedule="1/sqrt(t+1)")
FEW = Simulation(runs=2, checkpoints=2, test_points=32, device="cpu")


def plain_loop(module, optimiser, problem, run):
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda t: (t + 1) ** -0.5)
    for points, labels in zip(*first_samples(problem, 0, run, problem.steps), strict=True):

        def loss(points=points, labels=labels):
            optimiser.zero_grad()
            errors = module(torch.tensor(points)).flatten() - torch.tensor(labels)
            (value := errors.square().mean() / 2).backward()
            return value

        optimiser.step(loss)
        schedule.step()


def two_groups(parameters):
    return Adam([{"params": parameters[:2]}, {"params": parameters[2:], "lr": 0.002}], lr=0.01)


@pytest.mark.parametrize(
    ("name", "given", "by_hand"),
    [
        ("mlp", None, partial(SGD, lr=0.05)),
        ("normalised", Adam, partial(Adam, lr=0.05)),
        ("convolution", partial(AdamW, lr=0.01), partial(AdamW, lr=0.01)),
        ("tied", partial(SGD, momentum=0.9), partial(SGD, lr=0.05, momentum=0.9)),
        ("frozen", lambda p: RMSprop(p, lr=0.003), partial(RMSprop, lr=0.003)),
        ("in place", partial(LBFGS, max_iter=2), partial(LBFGS, lr=0.05, max_iter=2)),
        ("skip", lambda p, lr: Adam(p, lr=lr / 10), partial(Adam, lr=0.005)),
        ("mlp", lambda p, **options: Adam(p, **options), partial(Adam, lr=0.05)),
        ("reparametrised", two_groups, two_groups),
    ],
)
def test_each_run_is_a_plain_loop_on_a_copy(name, given, by_hand):
    module = ZOO[name]().double()
    before = deepcopy(module.state_dict())
    runs = train(PROBLEM, FEW, model=module, optimiser=given, keep_networks=True)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert all(weight.grad is None for weight in module.parameters())
    assert runs.dtype == "float64"

    trained = [weight for weight in module.parameters() if weight.requires_grad]
    plain_loop(module, by_hand(trained), PROBLEM, run=1)
    torch.testing.assert_close(runs.networks[1].state_dict(), module.state_dict())


def test_fresh_modules_depend_on_the_seed_and_not_on_the_threads():
    def errors(**options):
        return train(PROBLEM, replace(FEW, **options), model=mlp).records["squared_error"]

    state, first = torch.get_rng_state(), errors(threads=1)
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(first, errors(threads=2))
    assert not np.array_equal(first, errors(seed=1))
    np.testing.assert_allclose(errors(dtype="float64"), first, rtol=1e-4)


def test_the_error_by_degree_starts_as_the_targets_less_the_modules():
    module = nn.Linear(3, 1)
    with torch.no_grad():
        module.weight.copy_(torch.tensor([[0.5, 0, 0]]))
        module.bias.fill_(0.3)
    problem = Problem("x1 + x2*x3", dim=3, steps=1)
    runs = train(problem, Simulation(runs=8, test_points=500), model=module)
    # The error is -0.3 + x1/2 + x2·x3, with E x1² = 1/3 and E x2²x3² = 1/15.
    found = runs.records["degree_energy"][:, 0].mean(axis=0)
    np.testing.assert_allclose(found, [0.09, 1 / 12, 1 / 15, 0, 0], atol=0.005)
    chosen = train(problem, FEW, model=module, probes=[DegreeProbe(1)])
    assert chosen.records["degree_energy"].shape[2] == 2


@pytest.mark.slow
def test_the_built_in_network_takes_torchs_optimisers_too():
    problem = replace(PROBLEM, architecture=Architecture(depth=2), init="mirrored", lr=0.5)
    simulation = replace(FEW, width=16, dtype="float64")
    usual = train(problem, simulation, keep_networks=True)

    class Renamed(SGD):
        """Hides from `train` that it is plain SGD."""

    by_torch = train(problem, simulation, optimiser=Renamed, keep_networks=True)
    assert by_torch.own.optimiser_name == "Renamed" and not by_torch.own.is_sgd
    for ours, theirs in zip(usual.networks, by_torch.networks, strict=True):
        assert isinstance(ours, Network)
        torch.testing.assert_close(ours.trained_weights(), theirs.trained_weights())

    known = train(problem, simulation, optimiser=partial(SGD, lr=0.25))
    assert known.own is None and known.problem.lr == 0.25 and known.networks == ()


def test_a_module_trains_on_data():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((20, DIM))
    problem = Problem(Dataset(points, points[:, 0]), steps=60, lr=0.01, batch_size=None)
    errors = train(problem, FEW, model=mlp, optimiser=Adam).records["squared_error"]
    assert np.all(errors[:, -1] < errors[:, 0] / 10)


@pytest.mark.parametrize("batch_size", [1, None])
def test_a_module_learns_several_classes_by_the_sum_of_their_losses(batch_size):
    points = np.random.default_rng(0).standard_normal((9, DIM))
    data = Dataset(points, np.eye(3)[np.arange(9) % 3])
    problem, module = Problem(data, steps=1, batch_size=batch_size), nn.Linear(DIM, 3).double()
    runs = train(problem, replace(FEW, checkpoints=1), model=module, keep_networks=True)
    rows, labels = (torch.tensor(own[0]) for own in first_samples(problem, 0, 0, 1))
    expected = module.bias + problem.lr * (labels - module(rows)).mean(dim=0)
    torch.testing.assert_close(runs.networks[0].bias, expected)
    assert runs.records["accuracy"].shape == (2, 2)


def test_a_linearised_module_follows_its_starting_kernel():
    points = nn.functional.normalize(torch.randn(10, DIM, dtype=torch.float64))
    module, labels = mlp(activation=nn.Tanh).double(), points[:, 0]
    kernel = torch.tensor(empirical_ntk(module, points).sum(axis=0))
    left = torch.linalg.matrix_power(torch.eye(10) - 0.2 * kernel / 10, 30)
    expected = left @ (labels - module(points).detach().flatten())

    problem = Problem(Dataset(points, labels), steps=30, lr=0.2, batch_size=None)
    [twin] = train(
        problem, Simulation(runs=1), model=Linearised(module), keep_networks=True
    ).networks
    torch.testing.assert_close(labels - twin(points).flatten(), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": lambda: mlp(4)}, "takes 4 coordinates"),
        ({"model": lambda: nn.Sequential(nn.Dropout(), mlp())}, "module.eval"),
        ({"model": lambda: nn.Linear(DIM, 2)}, "module has 2"),
        ({"optimiser": Adam(mlp().parameters())}, "a class such as"),
        ({"optimiser": lambda p: Adam(mlp().parameters())}, "parameters that its maker is given"),
        ({"optimiser": lambda p: None}, "must return a torch optimiser"),
        ({"optimiser": partial(Adam, betas=(2, 2))}, "Invalid beta"),
        ({"simulation": Simulation(width=64)}, "leave width out"),
        ({"problem": replace(PROBLEM, init="mirrored")}, "leave init out"),
        ({"problem": replace(PROBLEM, architecture=Architecture(2))}, "leave architecture out"),
        ({"problem": replace(PROBLEM, momentum=0.5), "optimiser": Adam}, "has momentum 0.5"),
        ({"probes": [DriftProbe()]}, "no hidden layers"),
    ],
)
def test_what_cannot_be_trained_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        train(**{"problem": PROBLEM, "simulation": FEW, "model": mlp} | options)


def test_divergence_and_lack_of_memory_are_named():
    with pytest.raises(DivergenceError, match=r"with lr 1000\. Lower lr\.$"):
        train(replace(PROBLEM, lr=1000), FEW, model=mlp)
    with limits.memory_ceiling(0), pytest.raises(InputError, match="One run of this module"):
        train(PROBLEM, FEW, model=mlp)


def test_complex_weights_and_buffers_keep_their_imaginary_parts():
    module = fourier_filter()
    [trained] = train(PROBLEM, replace(FEW, runs=1), model=module, keep_networks=True).networks
    plain_loop(module, SGD(module.parameters(), lr=PROBLEM.lr), PROBLEM, 0)
    torch.testing.assert_close(trained.state_dict(), module.state_dict(), rtol=1e-10, atol=1e-12)


def test_a_schedule_that_the_optimiser_would_ignore_is_refused():
    with pytest.raises(InputError, match="leave the schedule out"):
        train(PROBLEM, FEW, model=mlp, optimiser=torch.optim.Rprop)
