"""The choice of a GPU, against a mock of CUDA whose tensors stay on the CPU."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from network import Simulation, execution, initialise, problem_model, stand_in, train, work
from network.execution import choose_execution
from network.models import initialisation
from network.steps import choice, devices, trial
from network.steps.dense import DenseStep
from network.steps.gpu.step import TritonStep
from spectral import Architecture, InputError, Problem, limits, predict
from spectral.dynamics.optimiser import Sgd
from validation import reproduce
from validation.forecasting import measuring
from validation.forecasting.design import Arm, Shape
from validation.studies.paper import common

PROBLEM, SMALL = Problem("x1", steps=10), Simulation(width=16, runs=5, dtype="float64")


@pytest.fixture
def card(monkeypatch, caplog):
    """Two cards. As in CUDA, each thread has a current one of its own, which starts at 0."""
    card = SimpleNamespace(free=10**9, reserved=0, step=DenseStep.advance, thread=threading.local())

    def current_device():
        return getattr(card.thread, "number", 0)

    @contextmanager
    def device(name):
        before, card.thread.number = current_device(), torch.device(name).index
        yield
        card.thread.number = before

    mocks = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": current_device,
        "device": device,
        "mem_get_info": lambda _: (card.free, 10**11),
        "memory_reserved": lambda _: card.reserved,
        "memory_allocated": lambda _: 0,
    }
    for name, mock in mocks.items():
        monkeypatch.setattr(torch.cuda, name, mock)
    draw = initialisation.draw_network
    for module in (initialisation, problem_model, stand_in):
        monkeypatch.setattr(
            module, "draw_network", lambda *a, **options: draw(*a, **options | {"device": "cpu"})
        )

    class CardStep(DenseStep):
        devices = ("cuda",)

        def advance(self, *samples):
            card.step(self, *samples)

    monkeypatch.setattr(execution, "card_is_faster", lambda *_: True)
    monkeypatch.setattr(choice, "STEPS", (CardStep, *choice.STEPS))
    yield card
    trial.trial_failure.cache_clear()
    devices._say_once.cache_clear()


def errors(**changes):
    return train(PROBLEM, replace(SMALL, **changes)).records["squared_error"]


def no_compiler(*_):
    raise RuntimeError("Failed to find C compiler.\nPlease specify one.")


def slightly_wrong(step, points, labels, rates):
    DenseStep.advance(step, points, labels, 1.01 * rates)


def not_a_number(step, *_):
    step.model.weights.fill_(np.nan)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (no_compiler, "C compiler"),
        (slightly_wrong, "other numbers"),
        (not_a_number, "other numbers"),
    ],
)
def test_a_card_that_fails_its_trial(card, caplog, step, cause, dtype):
    card.step = step
    for _ in range(2):
        assert train(PROBLEM, replace(SMALL, dtype=dtype)).device == "cpu"
    [message] = caplog.messages
    assert "The CPU will train" in message and cause in message
    with pytest.raises(InputError, match=f"Cannot train on cuda.*{cause}"):
        errors(device="cuda", dtype=dtype)


def test_a_driver_that_cannot_start(card, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "current_device", no_compiler)
    assert choose_execution(PROBLEM, SMALL).device == "cpu"
    assert "Starting the GPU failed" in caplog.text


def test_no_card_is_no_news(caplog):
    assert choose_execution(PROBLEM, SMALL).device == "cpu"
    assert not caplog.messages
    with pytest.raises(InputError, match="finds no GPU"):
        errors(device="cuda")


def test_the_triton_kernels_pass_the_trial_in_the_interpreter(card):
    pytest.importorskip("triton")
    assert trial.trial_failure("cuda:0", TritonStep, "float32") is None


def test_worker_threads_use_the_callers_card(card):
    used = set()
    card.step = lambda *a: used.add(torch.cuda.current_device()) or DenseStep.advance(*a)
    with torch.cuda.device("cuda:1"):
        assert train(PROBLEM, SMALL).device == "cuda"
    errors(device="cuda:1")
    assert used == {1}
    with pytest.raises(InputError, match="finds 2 GPUs"):
        errors(device="cuda:2")


def test_blocks_that_torch_has_cached_count_as_free(card):
    card.free = 0
    with pytest.raises(InputError, match="does not fit on cuda:0"):
        errors(device="cuda")
    assert choose_execution(PROBLEM, SMALL).device == "cpu"
    card.reserved = 10**9
    assert choose_execution(PROBLEM, SMALL).device == "cuda:0"


def test_the_hosts_memory_bounds_a_group_too(card, monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 3 * 10**8)
    # Runs may fill 80% of the memory, which has room for two of a little over 10⁸ bytes.
    assert choose_execution(PROBLEM, SMALL, extra_bytes=10**8).group == 2
    with pytest.raises(InputError, match="GB of memory"):
        choose_execution(PROBLEM, SMALL, extra_bytes=4 * 10**8)


def test_a_card_that_fills_up_takes_fewer_runs_at_a_time(card):
    def cramped(step, *samples):
        if step.model.runs > card.room:
            raise torch.OutOfMemoryError
        DenseStep.advance(step, *samples)

    card.step, card.room = cramped, 2
    np.testing.assert_allclose(errors(device="cuda"), errors(device="cpu"), rtol=1e-9)
    card.room = 0
    with pytest.raises(InputError, match="ran out of memory on cuda:0"):
        errors(device="cuda")


def test_no_grid_passes_cudas_limit(monkeypatch):
    gpu, grids = pytest.importorskip("network.steps.gpu.kernels"), []

    class Recorder:
        def __getitem__(self, grid):
            grids.append(grid)
            return lambda *_, **__: None

    for kernel in ("forward_layer", "read_out", "backward_readout", "backward_layer"):
        monkeypatch.setattr(gpu, kernel, Recorder())
    network = initialise(Architecture(1), dim=2, width=2_100_000)
    TritonStep(network, Sgd(1)).advance(np.ones((1, 1, 1, 2)), np.ones((1, 1, 1)), np.ones(1))
    # CUDA allows 2³¹ - 1 programs on a grid's first axis, and 65,535 on the others.
    assert grids[0][0] > 65_535
    assert all(size <= 65_535 for grid in grids for size in grid[1:])


@pytest.mark.parametrize(
    "name", ["demo", "figure1", "figure3", "figure4", "figure5", "spectral-bias", "width"]
)
def test_reproduce_passes_its_device_on(name, monkeypatch):
    def refuse(**settings):
        raise LookupError(settings["device"])

    monkeypatch.setattr(common, "Simulation", refuse)
    with pytest.raises(LookupError, match="cuda:1"):
        reproduce(name, quick=True, device="cuda:1")


def test_a_study_for_the_cpu_does_not_ignore_a_card():
    with pytest.raises(InputError, match="only on the CPU"):
        reproduce("coupling", device="cuda")


@pytest.mark.parametrize(
    ("changes", "width", "runs", "device"),
    [
        ({"steps": 10}, 64, 20, "cpu"),  # The CPU is done before a card has started.
        ({"steps": 10**7}, 32, 1, "cpu"),  # A card takes longer to queue such a step.
        ({"steps": 10**4}, 2000, 20, "cuda:0"),
        ({"batch_size": 100}, 1000, 20, "cuda:0"),
    ],
)
def test_auto_takes_the_card_only_where_it_gains(card, monkeypatch, changes, width, runs, device):
    monkeypatch.setattr(execution, "card_is_faster", work.card_is_faster)
    problem, card.free = Problem("x1", **changes), 10**11
    for threads in (1, None):
        assert choose_execution(problem, Simulation(width, runs, threads=threads)).device == device
    assert choose_execution(problem, Simulation(width, runs, device="cuda")).device == "cuda:0"


def test_a_forecast_trains_all_stand_ins_on_one_device(card, monkeypatch):
    """Judged one by one, the narrowest would stay on the CPU."""
    monkeypatch.setattr(execution, "card_is_faster", lambda _, simulation: simulation.width > 100)
    used = set()

    def watched(problem, simulation, **options):
        runs = train(problem, simulation, **options)
        used.add(runs.device)
        return runs

    monkeypatch.setattr(measuring, "train", watched)
    measurements = measuring.Measurements(predict(PROBLEM), Simulation())
    for width in (16, 128):
        measurements.squared_errors(Arm(Shape(width, 2), 4000), 2)
    assert used == {"cuda"}
