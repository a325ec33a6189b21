"""Hold a back end against autograd and torch.optim.SGD, step for step."""

import numpy as np
import torch

from network.models.initialisation import draw_network
from network.steps.cpu import fused
from network.steps.cpu.fused import FusedStep
from spectral import sample_sphere
from spectral.dynamics.optimiser import Momentum, Sgd
from spectral.kernels.initialisations import read_initialisation
from tests.oracles import autograd

FULL = {"weight_std": 1.3, "bias_std": 0.4, "train_readout": True}


def compare(
    kind,
    architecture,
    rng,
    *,
    init,
    batch=1,
    width=38,
    dim=4,
    dtype="float64",
    steps=4,
    momentum=0,
    at_once=2,
    runs=2,
    device="cpu",
):
    initialisation, generators = read_initialisation(init, architecture), rng.spawn(runs)
    network = draw_network(
        architecture,
        dim,
        width,
        initialisation,
        generators,
        dtype=dtype,
        device=device,
        batch=batch,
    )
    advance = kind(network, Momentum(batch, momentum) if momentum else Sgd(batch)).advance
    oracles = [autograd.copy_layers(network.run(run)) for run in range(runs)]
    torch_steps = [autograd.torch_step(architecture, layers, momentum) for layers in oracles]
    start = network.weights.clone()
    for _ in range(steps // at_once):
        shape = runs, at_once, batch
        points = sample_sphere(np.prod(shape), dim=dim, rng=rng).reshape(*shape, dim)
        labels, rates = rng.standard_normal(shape), rng.uniform(0.05, 0.2, at_once)
        advance(points, labels, rates)
        for run, layers in enumerate(oracles):
            for step in range(at_once):
                torch_steps[run](points[run, step], labels[run, step], rates[step])
            for ours, theirs in zip(autograd.copy_layers(network.run(run)), layers, strict=True):
                torch.testing.assert_close(
                    ours, theirs, rtol=0, atol=1e-12 if dtype == "float64" else 5e-6
                )
    probes = sample_sphere(45 if width < 10**5 else 3, dim=dim, rng=rng)
    expected = autograd.output(architecture, oracles[-1], probes).detach()
    np.testing.assert_allclose(network.run(runs - 1)(probes).cpu(), expected, atol=1e-5)
    if kind is FusedStep:
        np.testing.assert_allclose(fused.evaluate(network.run(1), probes), expected, atol=1e-5)
    # The weights have moved by far more than the tolerances, and the padding has stayed 0.
    assert (network.weights - start).abs().max() > 1e-4
    assert not network.weights[:, :, width:].any()
