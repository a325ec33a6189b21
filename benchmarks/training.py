"""Time one SGD step beside PyTorch autograd and JAX, each given its best use of the cores.

python benchmarks/training.py [words that select cases]
"""

import sys
from dataclasses import replace

import numpy as np
from peers import DEPTH, Case, autograd_run, jax_run
from timing import CORES, best_time, in_processes, pinned

CASES = {
    "width 1000": Case(),
    "width 128": Case(width=128, steps=100_000),
    "width 4000": Case(width=4000, steps=100),
    "width 600": Case(width=600, steps=3000),
    "width 2000": Case(width=2000, steps=300),
    "bias": Case(bias_std=0.3),
    "mirrored": Case(init="mirrored", steps=500),
    "gelu": Case(activation="gelu", steps=500),
    "momentum": Case(momentum=0.9, steps=500),
    "momentum, batch 8": Case(momentum=0.9, batch=8, steps=200),
    "residual": Case(init="mirrored", residual=0.5, steps=400),
    "residual, gaussian": Case(init="gaussian", residual=0.5),
    "batch 2": Case(batch=2, steps=500),
    "batch 4": Case(batch=4, steps=400),
    "batch 8": Case(batch=8, steps=300),
    "batch 32": Case(batch=32, steps=100),
    "batch 100": Case(batch=100, steps=40),
    "batch 1000": Case(batch=1000, steps=5),
}
SHARED = {
    "one run, width 2400, batch 64": Case(width=2400, batch=64, steps=120),
    "one run, width 2400": Case(width=2400, steps=3000),
    "one run, width 1000": Case(steps=20_000),
    "one run, width 2400, batch 64, gelu": Case(width=2400, batch=64, steps=40, activation="gelu"),
}


def ours(case, threads, runs=None, device="cpu"):
    """Give the seconds for each step of each run, through `train`, less its fixed costs."""
    from network import Simulation, train
    from spectral import Architecture, Problem

    architecture = Architecture(
        DEPTH, case.activation, bias_std=case.bias_std, residual=case.residual
    )
    problem = Problem(
        "x1",
        case.dim,
        architecture,
        case.init,
        lr=case.lr,
        batch_size=case.batch,
        momentum=case.momentum,
    )
    runs = runs or (20 if case == Case() else threads)
    simulation = Simulation(
        case.width,
        runs,
        test_points=16,
        checkpoints=1,
        threads=threads,
        dtype="float32",
        device=device,
    )

    def seconds(steps):
        return best_time(lambda: train(replace(problem, steps=steps), simulation, progress=False))

    return (seconds(case.steps + 1) - seconds(1)) / case.steps / runs


def one_run_on_all_cores():
    """Time a single run on one thread and on all, for the cases that the command line names."""
    for name, case in SHARED.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            gain = ours(case, 1) / ours(case, len(CORES), runs=1)
            print(f"{name}: {gain:.2f}x on {len(CORES)} cores", flush=True)


def peer(build, case):
    short = replace(
        case, steps=max(3, case.steps // (50 if build is autograd_run and case.width < 500 else 5))
    )
    shared = [
        in_processes([CORES], build, short, runs) / runs
        for runs in ((1, 4) if build is jax_run else (1,))
    ]
    return min(pinned(build, short), *shared) / short.steps


def matrix_product(library):
    import torch

    matrix = np.ones((2000, 2000), np.float32)
    if library == "jax":
        import jax

        matrix, multiply = jax.device_put(matrix), jax.jit(jax.numpy.matmul)
        return lambda: multiply(matrix, matrix).block_until_ready()
    matrix = torch.from_numpy(matrix) if library == "torch" else matrix
    return lambda: matrix @ matrix


def stream(size):
    """Read a step's active rows once, then read and write them, and do nothing else."""
    import numba

    @numba.njit(fastmath=True)
    def sweep(values, repeats):
        total = np.float32(0)
        for _ in range(repeats):
            for index in range(len(values)):
                total += values[index]
            for index in range(len(values)):
                values[index] += np.float32(1)
        return total

    values = np.zeros(size, np.float32)
    return lambda: sweep(values, 20)


def main():
    one_run_on_all_cores()
    if sys.argv[1:] and set(sys.argv[1:]) <= set(SHARED):
        return
    flops = max(
        2 * 2000**3 / pinned(matrix_product, library) for library in ("torch", "numpy", "jax")
    )
    print("| Case | Against JAX | Against autograd | Share of the limit |\n|---|---|---|---|")
    for name, case in CASES.items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        step = ours(case, len(CORES))
        weights = (DEPTH - 1) * case.width**2 * (2 if case.init == "mirrored" else 1)
        limit = ""
        if case.batch == 1:
            active = weights // 2 if case.activation == "relu" else weights
            active *= 2 if case.momentum else 1  # The velocity's rows are streamed too.
            limit = f"{pinned(stream, active) / 20 / step:.0%} of memory bandwidth"
        elif case.batch >= 32:
            limit = f"{6 * weights * case.batch / step / flops:.0%} of the matrix-product rate"
        ratios = " | ".join(f"{peer(build, case) / step:.1f}x" for build in (jax_run, autograd_run))
        print(f"| {name} | {ratios} | {limit} |", flush=True)
        print(f"({step * 1e6:.1f} µs)", file=sys.stderr)
    if sys.argv[1:] and "width 1000" not in sys.argv[1:]:
        return
    short = Case(steps=200)
    one_core = in_processes([CORES[:1]], autograd_run, short) / short.steps / ours(Case(), 1)
    print(f"\nOn one core at width 1000: {one_core:.1f}x autograd.")


if __name__ == "__main__":
    main()
