"""Whole simulations: their seeds, precision, memory and refusals."""

import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, train, training
from network.execution import Execution
from network.steps.dense import DenseStep
from spectral import Architecture, DivergenceError, InputError, Problem, predict
from validation.reporting.statistics import normalised_error

PROBLEM, SMALL = Problem("x1*x2 + x3", steps=300), Simulation(width=64, runs=3, device="cpu")


def errors(problem=PROBLEM, **changes):
    return train(problem, replace(SMALL, **changes)).records["squared_error"]


@pytest.mark.parametrize(
    "problem",
    [
        PROBLEM,
        replace(PROBLEM, batch_size=20, architecture=Architecture(2, "gelu")),
        replace(PROBLEM, batch_size=5),
    ],
)
def test_the_seed_alone_decides_the_result(problem):
    expected = errors(problem, threads=1, checkpoints=1)[:, -1]
    assert errors(problem, threads=3, checkpoints=[1, 7, 299])[:, -1].tolist() == expected.tolist()
    assert errors(problem, runs=2)[:, -1].tolist() == expected[:2].tolist()
    # Three runs of each of two seeds all differ.
    assert len({*expected, *errors(problem, seed=1)[:, -1]}) == 6


def test_runs_advanced_together_match_runs_advanced_alone(monkeypatch):
    alone = errors(dtype="float64")
    monkeypatch.setattr(
        training, "choose_execution", lambda *_, **__: Execution(DenseStep, "float64", "cpu", 2, 1)
    )
    np.testing.assert_allclose(errors(), alone, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("init", "expected"),
    [  # These were measured before this package was written, with a separate implementation.
        ("symmetric", [0.921, 0.845, 0.578, 0.189, 0.058]),
        ("mirrored", [0.718, 0.507, 0.175, 0.057, 0.040]),
    ],
)
def test_independently_measured_runs_at_width_1000(init, expected):
    runs = train(Problem("sqrt(5)*x1", init=init), Simulation(checkpoints=[100, 200, 500, 1000]))
    observed = normalised_error(runs.records["squared_error"])
    # Both sides are means of 20 runs, and the expected values are rounded.
    assert np.all(np.abs(observed.value[1:] - expected) < 3 * 2**0.5 * observed.stderr[1:] + 5e-4)


def test_tiny_steps_are_not_rounded_away():
    problem = Problem("x1", init="mirrored", lr=1e-6, steps=300, noise=0)
    runs = train(problem, replace(SMALL, width=500, runs=8))
    observed = normalised_error(runs.records["squared_error"]).value[-1]
    assert runs.dtype == "float64"
    # The margin covers 8 runs at a finite width. In float32 most updates would be lost.
    assert 1 - observed == pytest.approx(1 - predict(problem).error[-1], rel=0.2)
    assert train(PROBLEM, SMALL).dtype == "float32"


@pytest.mark.slow
def test_memory_does_not_grow_with_runs_or_steps():
    def peak(runs, steps, width=600):
        tracemalloc.start()
        train(
            replace(PROBLEM, steps=steps),
            Simulation(width, runs, checkpoints=1, threads=1, device="cpu"),
        )
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1, 10)
    assert peak(4, 10_000)[0] < 1.2 * peak(1, 10)[0]
    # The weights take 4·3·width² bytes. At this width the fixed buffers are small beside them.
    assert peak(1, 10, width=1000)[0] < 1.25 * 4 * 3 * 1000**2


def test_refusals():
    with pytest.raises(InputError, match="width must be even"):
        errors(width=63)
    # Three square matrices of float32 take 3·4·(10⁶)² bytes.
    with pytest.raises(InputError, match=r"needs 12,0\d\d.\d GB"):
        errors(width=10**6, dtype="float32")
    # One-sample SGD is stable below 2/Φ(1), and Φ(1) = depth/2^depth = 1/4.
    with pytest.raises(DivergenceError, match="below 8"):
        errors(replace(PROBLEM, lr=9))
    with pytest.raises(DivergenceError, match="diverged by step"):
        errors(replace(PROBLEM, lr=500, schedule="1"))


@pytest.mark.slow
def test_a_second_start_compiles_nothing():
    script = (
        "from network import *; from spectral import Problem;"
        "from network.steps.cpu.passes import take_steps;"
        "train(Problem('x1', steps=2), Simulation(8, 1, device='cpu'));"
        "print(len(take_steps.stats.cache_misses))"
    )
    outputs = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ) for _ in range(2)
    ]
    assert outputs[1].strip() == b"0"
