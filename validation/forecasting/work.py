"""What training costs, counted in weight updates so that no choice depends on a clock."""

from network.sampling import batch_size
from spectral import Problem
from spectral.kernels.activations import LeakyRelu

# These prices were fitted to one-sample steps on a CPU, where an update takes about 45 ps.
_KINKED_UNIT, _SMOOTH_UNIT = 50, 500
"""Evaluating one unit's activation and slope."""
_SMOOTH_WEIGHT = 2
"""A smooth activation has no inactive units whose weights could be skipped."""
_DRAWING_A_WEIGHT = 200
_DRAWING_A_COORDINATE = 400
_READING_SHARE = 0.3
"""A test point costs this share of a training sample."""
_CHECKPOINT = 3e6
_USUAL_CHECKPOINTS = 15


def run_work(problem: Problem, *, width: int, test_points: int, blocks: int = 1) -> float:
    """Estimate the cost of training one network, with the usual number of checkpoints.

    Args:
        problem: What is learned.
        width: The width of each block.
        test_points: How many points are read at each checkpoint.
        blocks: How many independent blocks the network is the sum of.

    Returns:
        The cost in weight updates.
    """
    depth = problem.architecture.depth
    weights = width * (problem.dim + (depth - 1) * width)
    if isinstance(problem.architecture.nonlinearity, LeakyRelu):
        one_pass = weights + _KINKED_UNIT * depth * width
    else:
        one_pass = _SMOOTH_WEIGHT * weights + _SMOOTH_UNIT * depth * width
    if problem.optimiser.momentum:
        one_pass += weights  # The velocity is read and written beside the weights.
    copies = 2 if problem.init == "mirrored" else 1
    samples = problem.steps * batch_size(problem)
    passes = samples + _READING_SHARE * _USUAL_CHECKPOINTS * test_points
    block = copies * passes * one_pass + _DRAWING_A_WEIGHT * weights
    drawing = _DRAWING_A_COORDINATE * samples * problem.dim
    return float(blocks * block + drawing + _CHECKPOINT * _USUAL_CHECKPOINTS)
