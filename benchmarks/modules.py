"""Time a module's tangent kernel beside each of torch.func's ways to compute it.

python benchmarks/modules.py [cases] [--cpu-time]

The last two ways take minutes, and their time is proportional to the rows of the kernel. So they
are timed on a few rows, and scaled up. `jacfwd` needs a pass for each weight, and is left out.
"""

import sys
import time

import torch
from torch import nn
from torch.func import functional_call, grad, jacrev, jvp, vjp, vmap

from network import empirical_ntk

CLOCK = time.process_time if "--cpu-time" in sys.argv else time.perf_counter
SOME_ROWS = 8


def mlp(*sizes, between=lambda size: [nn.ReLU()]):
    layers = []
    for inputs, outputs in zip(sizes, sizes[1:], strict=False):
        layers += [nn.Linear(inputs, outputs), *between(outputs)]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], 1))


def convolutions(*head):
    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        *head,
    )


def transformer():
    block = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    return nn.Sequential(block, nn.Flatten(), nn.Linear(8 * 64, 1)).eval()


CASES = {
    "linear": (lambda: mlp(20, 256, 256), (1000, 20)),
    "linear-wide": (lambda: mlp(5, 1000, 1000), (200, 5)),
    "linear-deep": (lambda: mlp(20, *[128] * 8), (1000, 20)),
    "linear-few-points": (lambda: mlp(20, 256, 256), (100, 20)),
    "linear-narrow": (lambda: mlp(20, 32, 32), (2000, 20)),
    "layer-norm": (
        lambda: mlp(20, 256, 256, between=lambda size: [nn.LayerNorm(size), nn.GELU()]),
        (1000, 20),
    ),
    "convolution": (lambda: convolutions(nn.Flatten(), mlp(1024, 64)), (500, 3, 16, 16)),
    "convolution-only": (
        lambda: convolutions(nn.Conv2d(64, 1, 4), nn.Flatten()),
        (500, 3, 16, 16),
    ),
    "transformer": (transformer, (500, 8, 64)),
}


def peers(module, points):
    """Give each way's function, and the share of the kernel's rows that it computes."""
    weights = {name: own.detach() for name, own in module.named_parameters()}

    def outputs(weights, points):
        return functional_call(module, weights, (points,))[:, 0]

    def output(weights, point):
        return outputs(weights, point[None])[0]

    def contracted(jacobians):
        return sum(own.flatten(1) @ own.flatten(1).T for own in jacobians.values())

    def by_vmap_grad():
        return contracted(vmap(grad(output), (None, 0))(weights, points))

    def by_vmap_jacrev():
        return contracted(vmap(jacrev(output), (None, 0))(weights, points))

    def by_whole_jacrev():
        _, pull_back = vjp(lambda own: outputs(own, points), weights)
        return vmap(pull_back)(torch.eye(len(points))[:SOME_ROWS])

    def by_kernel_vector_products():
        def row(point):
            tangent = grad(output)(weights, point)
            return jvp(lambda own: outputs(own, points), (weights,), (tangent,))[1]

        return vmap(row)(points[:SOME_ROWS])

    share = SOME_ROWS / len(points)
    return {
        "vmap(grad)": (by_vmap_grad, 1),
        "vmap(jacrev)": (by_vmap_jacrev, 1),
        "jacrev of the batch": (by_whole_jacrev, share),
        "jvp of vjp": (by_kernel_vector_products, share),
    }


def seconds(function):
    """Give the shortest of three timings."""
    times = []
    for _ in range(3):
        start = CLOCK()
        function()
        times.append(CLOCK() - start)
    return min(times)


def compare(name):
    make, shape = CASES[name]
    torch.manual_seed(0)
    module, points = make(), torch.randn(shape)
    kernel = empirical_ntk(module, points, progress=False).sum(axis=0)
    ours = seconds(lambda: empirical_ntk(module, points, progress=False))
    # Of the ways to compute attention, only this one has rules for vmap and for jvp.
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        ways = peers(module, points)
        theirs = ways["vmap(grad)"][0]()
        ratios = [seconds(function) / share / ours for function, share in ways.values()]
    gap = abs(kernel - theirs.numpy()).max() / kernel.max()
    cells = " | ".join(f"{ratio:.1f}x" for ratio in ratios)
    print(f"| {name} | {1000 * ours:.0f} ms | {cells} | {gap:.0e} |", flush=True)


def main():
    torch.backends.mha.set_fastpath_enabled(False)  # It has no derivatives.
    ways = " | ".join(peers(nn.Linear(1, 1), torch.zeros(1, 1)))
    print(f"| Case | Ours | {ways} | Largest difference |\n{'|---' * 7}|")
    for name in [word for word in sys.argv[1:] if not word.startswith("--")] or CASES:
        compare(name)


if __name__ == "__main__":
    main()
