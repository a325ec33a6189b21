"""The table of steps, and the choice among them."""

from network.models.base import Model
from network.models.fully_connected import Network
from network.steps.autograd import AutogradStep
from network.steps.base import Job, Step
from network.steps.cpu import fused
from network.steps.cpu.fused import FusedStep
from network.steps.dense import DenseStep
from network.steps.gpu.step import TritonStep
from spectral.arrays import Array

STEPS: tuple[type[Step], ...] = (TritonStep, FusedStep, DenseStep, AutogradStep)
"""The fastest comes first, and the last supports every job."""


def choose_step(job: Job) -> type[Step]:
    """Give the first step in the table that supports the job."""
    return next(step for step in STEPS if step.supports(job))


def outputs_at(model: Model, points: Array) -> Array:
    """Evaluate one run at unit vectors in rows, with compiled code where that applies."""
    if (
        type(model) is Network
        and not model.weights.is_cuda
        and FusedStep.suits(model.architecture, len(points))
    ):
        return fused.evaluate(model, points)
    return model(points).double().cpu().numpy()
