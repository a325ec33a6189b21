"""The one description from which both the kernel and the finite network are built."""

from dataclasses import asdict, dataclass

from spectral import limits
from spectral.errors import InputError
from spectral.formulas.constants import Written, read_number
from spectral.formulas.conversion import describe
from spectral.kernels.activations import Activation, ActivationLike, read_activation


@dataclass(frozen=True)
class Architecture:
    """A fully connected network with `depth` hidden layers. The defaults are the paper's.

    h_1 = s_w W_1 x + s_b b_1,   h_l = s_w W_l σ(h_(l-1))/√m + s_b b_l,
    f = s_w a·σ(h_L)/√m + s_b b_out,   with s_w = weight_std and s_b = bias_std.

    Every weight and bias starts as a standard normal number, and m is the width. With
    `residual` = α, each hidden layer after the first is added to the one before it:

    h_l = h_(l-1) + α·(s_w W_l σ(h_(l-1))/√m + s_b b_l).

    Args:
        depth: The number of hidden layers, L.
        activation: σ, which is "relu", "leaky_relu(slope)", "abs", "linear", "relu^power", "erf",
            "gelu", "silu", "softplus", "elu(alpha)", "selu", "tanh", "sigmoid", "sin" or "cos".
            Or it is a continuous function of x, as text, a SymPy expression or a Python function.
        weight_std: The factor on every weight. This and the other factors may be formulas, as in
            "sqrt(2)".
        bias_std: The factor on every bias. With 0 the network has no biases.
        train_readout: Whether the last layer, a and b_out, trains too.
        residual: α, which is above 0. None or False gives no skip path.

    >>> print(Architecture(depth=2, activation="erf", bias_std=0.1))
    depth 2, erf, bias_std 0.1
    """

    depth: int = 4
    activation: ActivationLike = "relu"
    weight_std: float = 1.0
    bias_std: float = 0.0
    train_readout: bool = False
    residual: float | None = None

    def __post_init__(self) -> None:
        checked = {
            "depth": limits.require_integer("depth", self.depth, 1, limits.DEPTH),
            "weight_std": _scale("weight_std", self.weight_std),
            "bias_std": _scale("bias_std", self.bias_std, or_zero=True),
            "residual": _checked_residual(self.residual),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.train_readout not in (True, False):
            raise InputError(f"train_readout must be true or false, not {self.train_readout!r}.")
        read_activation(self.activation)

    @property
    def nonlinearity(self) -> Activation:
        """The activation, parsed."""
        return read_activation(self.activation)

    @property
    def trained_layers(self) -> tuple[int, ...]:
        """The layers that train, counted from 1. The readout is layer depth + 1."""
        last = self.depth + 1 if self.train_readout else self.depth
        return tuple(range(1, last + 1))

    def settings(self) -> dict[str, int | float | str | bool]:
        """Give the fields as plain data.

        Returns:
            Each field that is set, by name, with the activation as text.
        """
        given = {name: value for name, value in asdict(self).items() if value is not None}
        plain = {name: float(value) for name, value in given.items() if isinstance(value, Written)}
        return given | plain | {"activation": describe(self.activation)}

    def __str__(self) -> str:
        return ", ".join(self.traits)

    @property
    def traits(self) -> list[str]:
        """What sets this network apart, in the words of its name."""
        parts = [f"depth {self.depth}", describe(self.activation)]
        if self.weight_std != 1:
            parts.append(f"weight_std {self.weight_std:g}")
        if self.bias_std != 0:
            parts.append(f"bias_std {self.bias_std:g}")
        if self.train_readout:
            parts.append("trained readout")
        if self.residual is not None:
            parts.append(f"residual {self.residual:g}")
        return parts


def _scale(name: str, given: object, *, or_zero: bool = False) -> float:
    """Check a factor. One that was written as a formula keeps it, for the digits beyond float64."""
    number = read_number(name, given)
    checked = limits.require_positive(name, number, or_zero=or_zero)
    return number if isinstance(number, Written) else checked


def _checked_residual(residual: object) -> float | None:
    if residual is None or residual is False:
        return None
    if _scale("residual", residual, or_zero=True) == 0:
        raise InputError(
            "residual 0 would switch off every hidden layer after the first. For a network with "
            "no skip path, leave residual out, or write false in a sweep's list."
        )
    return _scale("residual", residual)
