"""The same network trained the usual ways: a PyTorch autograd loop, and JAX with jit and scan."""

import math
from dataclasses import dataclass

import numpy as np

DIM, DEPTH, LR = 5, 4, 0.3


@dataclass(frozen=True)
class Case:
    width: int = 1000
    batch: int = 1
    activation: str = "relu"
    bias_std: float = 0.0
    init: str = "symmetric"
    steps: int = 1000
    dim: int = DIM
    momentum: float = 0.0
    residual: float | None = None

    @property
    def lr(self):
        return LR * (1 - self.momentum)


def draw_copies(case, rng):
    """Give each copy's matrices and biases, and the frozen readout."""
    sizes = [case.dim] + [case.width] * (DEPTH - 1)
    matrices = [rng.standard_normal((size, case.width), dtype=np.float32) for size in sizes]
    biases = [rng.standard_normal(case.width, dtype=np.float32) for _ in sizes if case.bias_std]
    readout = rng.choice(np.float32([-1, 1]), case.width)
    if case.init == "symmetric":
        half = case.width // 2
        matrices[-1][:, half:], readout[half:] = matrices[-1][:, :half], -readout[:half]
    return [matrices + biases] * (2 if case.init == "mirrored" else 1), readout


def draw_samples(case, rng):
    points = rng.standard_normal((case.steps, case.batch, case.dim), dtype=np.float32)
    points /= np.linalg.norm(points, axis=-1, keepdims=True)
    return points, points[..., 0] + np.float32(0.1) * rng.standard_normal(
        points.shape[:2], np.float32
    )


def output(copies, readout, points, case, activation):
    results = []
    for parameters in copies:
        hidden, below = points, None
        for layer in range(DEPTH):
            before = hidden @ parameters[layer]
            if case.bias_std:
                before = before + case.bias_std * parameters[DEPTH + layer]
            if case.residual and layer:
                before = below + case.residual * before
            hidden, below = activation(before) / math.sqrt(case.width), before
        results.append(hidden @ readout)
    return results[0] if len(results) == 1 else (results[0] - results[1]) / math.sqrt(2)


def autograd_run(case, runs=1, evaluate_at=(), device="cpu"):
    """Give a function that takes case.steps steps, in each of `runs` runs in turn."""
    import torch

    rng = np.random.default_rng(0)
    copies, readout = draw_copies(case, rng)
    copies = [[torch.tensor(p, requires_grad=True, device=device) for p in copy] for copy in copies]
    readout, points, labels = (
        torch.tensor(a, device=device) for a in (readout, *draw_samples(case, rng))
    )
    activation = getattr(torch.nn.functional, case.activation)
    optimiser = torch.optim.SGD(
        [p for copy in copies for p in copy], lr=case.lr, momentum=case.momentum
    )
    test = torch.randn(200, case.dim, device=device)

    def run():
        for step in list(range(case.steps)) * runs:
            optimiser.zero_grad()
            residual = labels[step] - output(copies, readout, points[step], case, activation)
            (residual.square().mean() / 2).backward()
            optimiser.step()
            if step in evaluate_at:
                with torch.no_grad():
                    output(copies, readout, test, case, activation)
        return copies[0][0].sum().item()

    return run


def jax_run(case, runs=1):
    """Give a function that takes case.steps steps, in `runs` runs at once under vmap."""
    import jax

    rng = np.random.default_rng(0)
    copies, readout = draw_copies(case, rng)
    samples = jax.device_put(draw_samples(case, rng))
    activation = {"relu": jax.nn.relu, "gelu": lambda h: jax.nn.gelu(h, approximate=False)}

    def loss(copies, points, labels):
        residual = labels - output(copies, readout, points, case, activation[case.activation])
        return (residual**2).mean() / 2

    def step(state, sample):
        copies, velocity = state
        direction = jax.grad(loss)(copies, *sample)
        if case.momentum:
            velocity = jax.tree.map(lambda v, g: case.momentum * v + g, velocity, direction)
            direction = velocity
        return (jax.tree.map(lambda p, d: p - case.lr * d, copies, direction), velocity), None

    def steps(state, samples):
        return jax.lax.scan(step, state, samples)[0]

    start = copies, jax.tree.map(np.zeros_like, copies) if case.momentum else None
    if runs > 1:
        start, samples = jax.tree.map(lambda a: np.stack([a] * runs), (start, samples))
    compiled = jax.jit(jax.vmap(steps) if runs > 1 else steps, donate_argnums=0)
    state = [jax.tree.map(jax.numpy.array, start)]

    def run():
        state[0] = jax.block_until_ready(compiled(state[0], samples))

    return run
