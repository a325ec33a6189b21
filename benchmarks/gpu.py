"""Time work on a GPU beside JAX and PyTorch autograd on the same card, and beside our CPU code.

python benchmarks/gpu.py [steps] [figure6] [jobs] [gram]

It needs JAX's CUDA build. Every side computes in true float32, or float64 for Gram matrices.
"""

import os
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from peers import Case, autograd_run, jax_run
from timing import best_time, once
from training import ours

import spectral as sp
from network import Simulation, gram_device, train
from validation import forecast_curves

os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}

STEPS = {
    "width 1000": (Case(steps=8000), 20),
    "width 128": (Case(width=128, steps=10_000), 20),
    "width 700, 50 runs": (Case(width=700, steps=2000), 50),
    "width 3000, 4 runs": (Case(width=3000, steps=2000), 4),
    "one run": (Case(steps=10_000), 1),
    "mirrored": (Case(init="mirrored", steps=2000), 20),
    "momentum": (Case(momentum=0.9, steps=2000), 20),
    "gelu": (Case(activation="gelu", steps=2000), 20),
    "batch 8": (Case(batch=8, steps=800), 20),
    "batch 100": (Case(batch=100, steps=400), 20),
}


def jax_step(case, runs):
    """With one sample JAX may also use TF32, its default, if that is faster."""
    import jax

    short, times = replace(case, steps=case.steps // 20), []
    for precision in ("highest", "default") if case.batch == 1 else ("highest",):
        with jax.default_matmul_precision(precision):
            times.append(best_time(jax_run(short, runs), repeats=2) / short.steps)
    return min(times)


def autograd_step(case):
    short = replace(case, steps=100)
    return best_time(autograd_run(short, device="cuda"), repeats=2) / short.steps


def steps():
    print("| Case | Our step, µs | Against JAX | Against autograd, run by run |")
    for name, (case, runs) in STEPS.items():
        step = runs * ours(case, None, runs, "cuda")
        ratios = jax_step(case, runs) / step, runs * autograd_step(case) / step
        print(f"| {name} | {step * 1e6:.0f} | {ratios[0]:.1f}x | {ratios[1]:.1f}x |", flush=True)


def figure6():
    """The weights take seconds to draw, so one run is timed between two of its checkpoints."""
    from time import perf_counter

    from network import Probe

    class Clock(Probe):
        def attach(self, *_):
            return lambda: {"time": np.array(perf_counter())}

    case = Case(10_000, 100, steps=500, dim=784)
    problem = sp.Problem("x1", case.dim, steps=case.steps + 50, batch_size=case.batch)
    simulation = Simulation(case.width, 1, 0, 16, [50], "float32", "cuda")
    [[_, start, stop]] = train(problem, simulation, probes=[Clock()]).records["time"]
    step = (stop - start) / case.steps
    print(f"Figure 6: {step * 1e3:.2f} ms a step, {autograd_step(case) / step:.2f}x autograd")


def on_each_device(name, job):
    card, cpu = (once(partial(job, device)) for device in ("cuda", "cpu"))
    print(f"| {name} | {card:.2f} s | {cpu:.2f} s | {cpu / card:.1f}x |", flush=True)


def images(size):
    """Give points that are shaped like MNIST's, and labels."""
    points = np.abs(np.random.default_rng(0).standard_normal((size, 784)))
    points *= np.arange(1, 785) ** -0.5
    return sp.Dataset(points, np.sign(points[:, 0] - points[:, 1]))


def jobs():
    def training(problem, width, device, runs=20):
        train(problem, Simulation(width, runs, device=device), progress=False)

    def forecast(problem, device):
        forecast_curves(problem, width=4000, device=device, progress=False)

    usual = sp.Problem("x1")
    problems = {
        "2000 steps": usual,
        "20,000 steps": replace(usual, steps=20_000),
        "tanh": sp.Problem("x1", architecture=sp.Architecture(activation="tanh")),
        "batch 32": replace(usual, batch_size=32),
    }
    print("| Job | Card | CPU | Ratio |")
    for device in ("cuda", "cpu"):
        for problem in problems.values():
            training(replace(problem, steps=20), 64, device)
    for width in (64, 256, 1000, 3000):
        on_each_device(f"20 runs at width {width}", partial(training, usual, width))
    for runs, width in ((1, 64), (1, 1000), (200, 256)):
        job = partial(training, problems["20,000 steps"], width, runs=runs)
        on_each_device(f"{runs} runs at width {width}, 20,000 steps", job)
    for width in (64, 256, 1000):
        job = partial(training, problems["batch 32"], width)
        on_each_device(f"20 runs at width {width}, batch 32", job)
    for name, problem in problems.items():
        on_each_device(f"Forecast, {name}", partial(forecast, problem))


def gram():
    kernel = sp.ntk(sp.Architecture())

    def spectrum(data, count, device):
        with gram_device(device):
            sp.gram_spectrum(kernel, data, count=count)

    def curve(data, device):
        with gram_device(device):
            sp.predict(sp.Problem(data, batch_size=None)).table()

    spectrum(images(100), 100, "cuda")
    print("| Job | Card | CPU | Ratio |")
    for size in (3000, 6000):
        on_each_device(f"All eigenpairs of {size:,} points", partial(spectrum, images(size), size))
    for size in (5000, 15_000, 60_000):
        data = images(size)
        on_each_device(f"20 eigenpairs of {size:,} points", partial(spectrum, data, 20))
        on_each_device(f"`predict` on {size:,} points", partial(curve, data))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("There is no GPU to time.")
    print(torch.cuda.get_device_name(), "beside", len(os.sched_getaffinity(0)), "cores")
    for job in (steps, figure6, jobs, gram):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
