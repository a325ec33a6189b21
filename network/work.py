"""What training costs, counted in weight updates so that no choice depends on a clock."""

from network.sampling import batch_size
from network.simulation import Simulation
from spectral import Problem, limits
from spectral.kernels.activations import LeakyRelu

# These prices were fitted to one-sample steps on a CPU.
_UPDATE_SECONDS = 45e-12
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

# These are estimates for an H100.
_CARD_IN_CORES = 20
_CARD_LAYER_SECONDS, _CARD_BATCH_LAYER_SECONDS = 6e-6, 35e-6
"""However narrow the networks are, each layer takes this long in a step."""
_CARD_RUN_SECONDS, _CARD_JOB_SECONDS = 0.01, 0.2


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


def training_work(problem: Problem, simulation: Simulation) -> float:
    """Estimate the cost of all of a simulation's runs, in weight updates."""
    points = problem.domain.test_size(simulation.test_points)
    return simulation.runs * run_work(problem, width=simulation.width, test_points=points)


def cpu_seconds(problem: Problem, simulation: Simulation) -> float:
    """Estimate a simulation's time on one core."""
    return _UPDATE_SECONDS * training_work(problem, simulation)


def card_is_faster(problem: Problem, simulation: Simulation) -> bool:
    """Estimate whether a GPU would finish sooner than all of this machine's cores."""
    on_one_core = cpu_seconds(problem, simulation)
    # Cores beyond one for each run add little, and `threads` may not change the result.
    on_cpu = on_one_core / min(limits.usable_cores(), simulation.runs)
    layer = _CARD_LAYER_SECONDS if batch_size(problem) == 1 else _CARD_BATCH_LAYER_SECONDS
    waiting = problem.steps * (problem.architecture.depth + 1) * layer
    setting_up = _CARD_JOB_SECONDS + simulation.runs * _CARD_RUN_SECONDS
    return on_one_core / _CARD_IN_CORES + waiting + setting_up < on_cpu
