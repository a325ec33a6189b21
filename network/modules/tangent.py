"""A module's tangent kernel, block by block in bounded memory."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from network.models.base import Model, Points
from network.modules.checks import require_fixed_function, with_gradients
from network.modules.function import ModuleFunction
from network.modules.gradients import GradientPlan, Gradients, IrregularPassError
from spectral import InputError, limits
from spectral.arrays import Array
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

USUAL_MEMORY = 2**30
_BLOCK_POINTS = 256
"""Large enough for fast matrix products, and small enough to skip most of the lower triangle."""
_BLOCK_TERMS = 2048
_PASS_COPIES = 3
"""A pass holds its activations, their gradients, and copies of some."""
_PASS_SHARE = 0.25
"""One block's pass takes this share of the memory, and finished gradients may take the rest."""


@with_gradients()
def empirical_ntk(
    network: Model | nn.Module,
    points: Points,
    *,
    output: int | None = None,
    memory: float = USUAL_MEMORY,
    progress: bool = True,
) -> Array:
    """Compute a finite network's own tangent kernel, layer by layer.

    Layer l has H_l(x, x') = ⟨∂f(x)/∂θ_l, ∂f(x')/∂θ_l⟩, and the whole kernel is their sum.

    Args:
        network: Any torch module, which is left as it was. Or one run of the built-in network,
            as `initialise` gives it or a probe receives it.
        points: n points along the first axis. A module takes them as they are, in any shape.
            The built-in network puts them on the sphere first, as `gram_matrix` does.
        output: Which output to take, if a module has several.
        memory: About how many bytes a module's gradients may take, beside the result. Those that
            do not fit are computed more than once.
        progress: Whether to show a progress bar.

    Returns:
        An array of shape (trained layers, n, n), in the network's precision. `trained_layers`
        names a module's layers.

    >>> empirical_ntk(nn.Linear(2, 1), [[1, 0], [3, 4]]).tolist()  # ⟨x, x'⟩ + 1
    [[[2.0, 4.0], [4.0, 26.0]]]
    """
    memory = limits.require_positive("memory", memory)
    if isinstance(network, Model):
        require_no_output(output)
        return network.tangent_kernel(points)
    if not isinstance(network, nn.Module):
        raise InputError(f"The network must be a torch module, not {type(network).__name__}.")
    function = ModuleFunction(network, output)
    inputs = function.as_inputs(points)
    size = len(function.layers) * len(inputs) ** 2 * function.dtype.itemsize
    available = limits.available_memory()
    limits.require_memory("The empirical NTK", size, available)
    tangent = Tangent(function, inputs, min(memory, (available - size) / 2))
    pairs = len(inputs) ** 2
    with progress_bar(total=pairs, desc="Tangent kernel", unit_scale=True, shown=progress) as bar:
        return tangent.kernels(inputs[None], report=bar.update)[:, 0].cpu().numpy()


def require_no_output(output: int | None) -> None:
    """Refuse to choose among the outputs of the built-in network."""
    if output is not None:
        raise InputError("output applies only to a torch module. Leave it out.")


class Tangent:
    """Computes the kernel of a module that has passed its checks."""

    def __init__(
        self, function: ModuleFunction, points: Tensor, memory: float = USUAL_MEMORY
    ) -> None:
        """`points` are like those that it will be given."""
        require_fixed_function(function, points)
        self.function, self.memory = function, memory
        self._plan = GradientPlan(function, points)

    @property
    def pass_bytes(self) -> int:
        """About how much memory one point takes in a forward and a backward pass."""
        return _PASS_COPIES * self._plan.pass_bytes

    @property
    def points_in_pass(self) -> int:
        """How many points fit in one pass."""
        point_bytes = self.pass_bytes + _PASS_COPIES * self._plan.kept_bytes
        return max(1, int(_PASS_SHARE * self.memory / point_bytes))

    def kernels(
        self,
        sets: Tensor,
        dtype: torch.dtype | None = None,
        report: Callable[[int], object] = lambda pairs: None,
    ) -> Tensor:
        """Give each layer's kernel within each set of points.

        Args:
            sets: Points, with shape (sets, n, ...).
            dtype: The precision in which gradients are multiplied. By default the module's.
            report: Is told how many further pairs of points are done.

        Returns:
            A tensor of shape (layers, sets, n, n).
        """
        count, size = sets.shape[:2]
        shape = len(self.function.layers), count, size, size
        kernels = torch.zeros(shape, dtype=dtype or self.function.dtype, device=sets.device)
        try:
            self._fill(kernels, sets, report)
        except IrregularPassError:
            self._plan = GradientPlan(self.function, sets[0], factor=False)
            self._fill(kernels.zero_(), sets, report)
        if not kernels.diagonal(dim1=2, dim2=3).isfinite().all():
            raise InputError(
                "The module's gradient is NaN or infinite at some of the points. If it is only "
                "too large, give the module as module.double()."
            )
        return kernels

    def _fill(self, kernels: Tensor, sets: Tensor, report: Callable[[int], object]) -> None:
        """Hold as many blocks' gradients as fit, and take each later block past them."""
        count, size = sets.shape[:2]
        longest = min(_BLOCK_POINTS, _BLOCK_TERMS / self._plan.most_terms)
        length = max(1, int(min(longest, self.points_in_pass / count)))
        blocks = [slice(start, start + length) for start in range(0, size, length)]
        block_bytes = count * length * self._plan.kept_bytes
        at_once = max(1, int((1 - _PASS_SHARE) * self.memory / block_bytes))
        for first in range(0, len(blocks), at_once):
            held: list[tuple[slice, list[Gradients]]] = []
            for columns in blocks[first:]:
                gradients = self._plan.gradients(sets[:, columns].flatten(0, 1))
                if len(held) < at_once:
                    held.append((columns, gradients))
                for rows, others in held:
                    stop_if_cancelled()
                    block = kernels[:, :, rows, columns]
                    for other, own in zip(others, gradients, strict=True):
                        _add_products(block[own.layer], other, own)
                    if rows != columns:
                        kernels[:, :, columns, rows] = block.mT
                    report(block[0].numel() * (1 if rows == columns else 2))


def _add_products(block: Tensor, rows: Gradients, columns: Gradients) -> None:
    """Add the gradients' inner products to a block of shape (sets, rows, columns)."""
    count, height, width = block.shape

    def products(first: Tensor, second: Tensor) -> Tensor:
        first, second = (own.reshape(count, -1, own.shape[2]) for own in (first, second))
        return first.to(block.dtype) @ second.to(block.dtype).mT

    pairs = products(rows.left, columns.left)
    if rows.right is not None and columns.right is not None:
        pairs *= products(rows.right, columns.right)
    if (terms := rows.left.shape[1]) > 1:
        pairs = pairs.view(count, height, terms, width, terms).sum(dim=(2, 4))
    block += pairs
