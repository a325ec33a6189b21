"""A model, an optimiser or an activation that the package has never seen needs no other change."""

from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from network import (
    DriftProbe,
    Model,
    Network,
    Simulation,
    empirical_ntk,
    execution,
    initialise,
    train,
    training,
)
from network.models.activations import FiniteForm, finite_form
from network.models.layout import padded_width
from network.problem_model import Outline, initial_model
from network.sampling import Stream, first_samples, streams
from network.steps.autograd import AutogradStep
from network.steps.base import Job
from network.steps.choice import choose_step
from network.steps.cpu.fused import FusedStep
from network.steps.dense import DenseStep
from network.steps.gpu.step import TritonStep
from spectral import Architecture, InputError, Problem, gram_matrix, ntk, sample_sphere
from spectral.dynamics.optimiser import Sgd
from spectral.formulas.support import EVEN
from spectral.kernels import activations
from tests.oracles import autograd


class HeavyBall(Sgd):
    def update(self, weights, gradient, rate, memory):
        memory["velocity"] = 0.5 * memory.get("velocity", 0) + gradient
        weights -= rate * memory["velocity"]


@dataclass
class Linear(Model):
    """f(x) = ⟨w, x⟩, with one row of weights for each run."""

    rows: torch.Tensor

    @property
    def runs(self):
        return len(self.rows)

    def run(self, index):
        return Linear(self.rows[index : index + 1])

    def trained_weights(self):
        return [self.rows]

    def outputs_with(self, weights, points):
        return torch.einsum("rd,rnd->rn", weights[0], torch.as_tensor(points))

    def __call__(self, points):
        return (self.rows @ torch.as_tensor(points).T).squeeze(0)

    def tangent_kernel(self, points):
        return (points @ points.T)[None]


PAPER = Job(Network, Sgd, "cpu", Architecture(), batch=1)
ERF = Architecture(activation="erf")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [  # These are the rows of the table in docs/training.md.
        ({}, FusedStep),
        ({"batch": 500}, FusedStep),
        ({"architecture": ERF, "batch": 16}, FusedStep),
        ({"architecture": ERF, "batch": 17}, DenseStep),
        ({"architecture": Architecture(activation="x^2")}, DenseStep),
        ({"device": "cuda"}, TritonStep if find_spec("triton") else DenseStep),
        ({"device": "cuda", "batch": 2}, DenseStep),
        ({"device": "cuda", "architecture": ERF}, TritonStep if find_spec("triton") else DenseStep),
        ({"optimiser": HeavyBall}, AutogradStep),
        ({"optimiser": HeavyBall, "device": "cuda"}, AutogradStep),
        ({"model": Linear}, AutogradStep),
    ],
)
def test_the_first_step_that_fits_is_chosen(changes, expected):
    assert choose_step(PAPER._replace(**changes)) is expected


def test_another_optimiser_keeps_its_memory_across_checkpoints(monkeypatch):
    monkeypatch.setattr(Problem, "optimiser", HeavyBall(batch_size=2))
    architecture = Architecture(2, "tanh", bias_std=0.3, train_readout=True)
    problem = Problem("x1", architecture=architecture, steps=6, lr=0.1, batch_size=2)
    simulation = Simulation(10, 1, checkpoints=3, dtype="float64")
    models = []

    def keep(*arguments):
        models.append(initial_model(*arguments))
        return models[0]

    monkeypatch.setattr(training, "initial_model", keep)
    train(problem, simulation)

    layers = autograd.copy_layers(initial_model(problem, simulation, [0], "float64"))
    velocities = [torch.zeros_like(layer) for layer in layers]
    for points, labels in zip(*first_samples(problem, 0, 0, 6), strict=True):
        gradients = torch.autograd.grad(autograd.loss(architecture, layers, points, labels), layers)
        velocities = [0.5 * v + gradient for v, gradient in zip(velocities, gradients, strict=True)]
        layers = [layer - 0.1 * v for layer, v in zip(layers, velocities, strict=True)]
    torch.testing.assert_close(autograd.copy_layers(models[0]), layers, rtol=0, atol=1e-12)


def test_another_model_goes_through_the_same_loop(monkeypatch):
    monkeypatch.setattr(execution, "outline", lambda *_: Outline(Linear, 3, 0))
    monkeypatch.setattr(training, "initial_model", lambda *_: Linear(torch.zeros(1, 3).double()))
    problem, simulation = Problem("x1", dim=3, steps=20, batch_size=4), Simulation(runs=2)
    records = train(problem, replace(simulation, checkpoints=1)).records
    for run in range(2):
        weights = np.zeros(3)
        for points, labels in zip(*first_samples(problem, 0, run, 20), strict=True):
            weights += problem.lr * (labels - points @ weights) @ points / 4
        tests, truth = problem.domain.draw(200, *streams(0, [run], Stream.PROBES))
        expected = np.mean((truth - tests @ weights) ** 2)
        assert records["squared_error"][run, -1] == pytest.approx(expected, rel=1e-10)
    with pytest.raises(InputError, match="no hidden layers"):
        train(problem, simulation, probes=[DriftProbe()])


def test_a_new_activation_is_one_class_in_theory_and_one_form_in_training(monkeypatch, rng):
    class Wave(activations.Activation):
        """cos u·cos v and sin u·sin v average to e^-K cosh(ρK) and e^-K sinh(ρK)."""

        name, support = "wave", EVEN

        def dual(self, cosine, variance, ops):
            sinh, cosh = ops.damped_sinh_cosh(cosine.value * variance, variance)
            return activations.base.Dual(cosh, sinh)

    monkeypatch.setitem(activations.reading._NAMED, "wave", Wave)
    architecture, points = Architecture(1, "wave"), sample_sphere(4, dim=3, rng=rng)
    network = initialise(architecture, dim=3, width=40_000, init="gaussian")
    with pytest.raises(InputError, match="wave has a kernel, but cannot be trained"):
        network(points)
    finite_form.register(Wave, lambda _: FiniteForm(torch.cos))

    # An entry is a mean of 40,000 terms of size at most 1, so 0.02 is over four standard errors.
    expected = gram_matrix(ntk(architecture), points)
    np.testing.assert_allclose(empirical_ntk(network, points)[0], expected, atol=0.02)
    named, formula = (
        train(Problem("x1*x2", architecture=Architecture(2, source), steps=20), Simulation(20, 1))
        for source in ("wave", "cos(x)")
    )
    np.testing.assert_allclose(named.records["outputs"], formula.records["outputs"], atol=1e-6)


@pytest.mark.parametrize("batch", [1, 2])
def test_rows_are_padded_to_what_the_compiled_loops_touch(batch):
    # A line holds 16 float32 numbers, and a mini-batch works on 2 panels of 8 lines at a time.
    at_once = 16 if batch == 1 else 256
    for width in range(1, 1100):
        touched = -(-width // at_once) * at_once
        assert padded_width(width, batch) in (touched, touched + 16)


def test_the_compiled_step_refuses_rows_that_it_would_overrun():
    step = FusedStep(initialise(Architecture(), dim=2, width=10), Sgd(batch_size=3))
    with pytest.raises(ValueError, match="not laid out for batches of 3"):
        step.advance(np.ones((1, 1, 3, 2)), np.ones((1, 1, 3)), np.ones(1))
