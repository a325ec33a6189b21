"""Hold the curve of a measured spectrum against real training, for modules of several kinds.

python benchmarks/module_predictions.py [cases]
"""

import sys
from functools import partial

from modules import mlp
from torch import nn

from network import Simulation
from spectral import Problem
from validation import validate


def convolution():
    """No filter sees both x1 and x3, so their product is a harmonic that its kernel lacks."""
    filters = nn.Unflatten(1, (1, 5)), nn.Conv1d(1, 64, 2), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*filters, nn.Linear(256, 1))


PRODUCT, SQUARES = "x1 + 2*x1*x3", "x1 + x1^2 - x3^2"
"""These have the same energies, in different harmonics of degree 2."""

CASES = {
    "relu-64": (partial(mlp, 5, 64, 64), 0.1, PRODUCT),
    "relu-256": (partial(mlp, 5, 256, 256), 0.03, PRODUCT),
    "wide-product": (partial(mlp, 5, 2048), 0.003, PRODUCT),
    "wide-squares": (partial(mlp, 5, 2048), 0.003, SQUARES),
    "convolution": (convolution, 0.01, PRODUCT),
}


def main():
    print(f"| Module | lr | Predicted | Linearised | Trained | Verdict |\n{'|---' * 6}|")
    for name in sys.argv[1:] or CASES:
        make, lr, target = CASES[name]
        problem = Problem(target, steps=400, lr=lr, batch_size=16)
        result = validate(problem, Simulation(test_points=1000), model=make, progress=False)
        last = result.rows[-1]
        errors = [
            f"{last[column]:.3f} ± {last[f'{column}_stderr']:.3f}"
            for column in ("predicted", "linearised", "observed")
        ]
        print("", name, lr, *errors, result.findings["verdict"], "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
