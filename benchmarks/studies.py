"""Time whole jobs beside the plain way of doing them.

python benchmarks/studies.py [commands] [gram] [adversarial] [memory]
"""

import subprocess
import sys
import tempfile
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np
from peers import Case, autograd_run
from timing import CORES, in_processes, once, peak_memory, pinned

sys.path.append(str(Path(__file__).parents[1]))


def commands():
    """Autograd's time is measured on one run for each core, and multiplied up."""
    checkpoints = {0, 20, 50, 100, 500, *range(199, 2000, 200)}
    bare, evaluated = (pinned(autograd_run, Case(steps=2000), 1, at) for at in ((), checkpoints))
    for name, plain in (("demo", 20 * bare), ("figure3", 80 * evaluated)):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "ntk_spectra", "reproduce", name, "--out", out]
            seconds = once(lambda c=command: subprocess.run(c, check=True, capture_output=True))
        print(f"reproduce {name}: {plain / seconds:.1f}x autograd")


def _gram_points():
    points = np.abs(np.random.default_rng(0).standard_normal((20_000, 784)))
    points *= np.arange(1, 785) ** -0.5
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _our_gram():
    from spectral import Architecture, gram_spectrum, ntk

    return gram_spectrum(ntk(Architecture()), _gram_points(), count=20).eigenvalues


def _plain_gram():
    from eigenvalues import paper_kernel
    from scipy.sparse.linalg import eigsh

    points = _gram_points()
    gram = np.empty((len(points),) * 2)
    for start in range(0, len(points), 250):
        gram[start : start + 250] = paper_kernel(points[start : start + 250] @ points.T)
    return np.sort(eigsh(gram, 20, return_eigenvectors=False))[::-1] / len(points)


def gram():
    (ours, seconds, memory), (plain, slow, _) = peak_memory(_our_gram), peak_memory(_plain_gram)
    print(f"Gram spectrum: {slow / seconds:.1f}x NumPy with eigsh, {memory / 1e9:.1f} GB.", end=" ")
    print(f"They differ by {np.abs(ours / plain - 1).max():.0e}.")


def _adversarial_steps(plain, size, dim, width, steps):
    import torch

    from network import TwoLayer, adversarial_steps
    from spectral import Dataset
    from tests.oracles.adversarial import autograd_step

    rng = np.random.default_rng(0)
    data = Dataset(rng.standard_normal((size, dim)), rng.choice([-1, 1], size))
    network = TwoLayer.draw(dim=dim + 1, width=width)
    weights = torch.tensor(network.start, requires_grad=True)
    if plain:
        return lambda: [
            autograd_step(weights, network, data, 0.3, "hinge", 0.5, rng) for _ in range(steps)
        ]
    later = adversarial_steps(network, data, radius=0.3, loss="hinge", lr=0.5, rng=rng)
    return lambda: deque(islice(later, steps), maxlen=0)


def adversarial():
    for shape in ((6, 3, 1024, 1000), (100, 20, 4096, 30), (500, 784, 1024, 3)):
        plain, ours = (in_processes([CORES], _adversarial_steps, p, *shape) for p in (True, False))
        print(f"Adversarial training, (n, dim, width) = {shape[:3]}: {plain / ours:.1f}x PyTorch")


def _train(width, runs, steps):
    from network import Simulation, train
    from spectral import Problem

    simulation = Simulation(width, runs, checkpoints=1, device="cpu", threads=2)
    train(Problem("x1", steps=steps), simulation, progress=False)


def memory():
    base = peak_memory(_train, 16, 2, 1)[2]
    for width, runs, steps in ((1000, 2, 100), (1000, 40, 100), (1000, 2, 20_000), (4000, 4, 20)):
        extra = peak_memory(_train, width, runs, steps)[2] - base
        print(
            f"Width {width}, {runs} runs, {steps} steps: "
            f"{extra / (2 * 12 * width**2):.2f}x the weights in flight"
        )


if __name__ == "__main__":
    for job in (commands, gram, adversarial, memory):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
