"""Read an activation from its name or its formula."""

import re
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import lru_cache

from spectral import limits
from spectral.errors import InputError, unknown
from spectral.formulas.conversion import FunctionLike, describe, function_of
from spectral.formulas.formula import Formula, apply, variable
from spectral.formulas.kinks import require_finite
from spectral.formulas.parser import parse_call
from spectral.kernels.activations.base import Activation
from spectral.kernels.activations.closed_forms import WITHOUT_PARAMETERS, LeakyRelu, ReluPower
from spectral.kernels.activations.elu import Elu
from spectral.kernels.activations.hermite import REACH
from spectral.kernels.activations.piecewise import Piecewise, kinks_of
from spectral.kernels.activations.smooth import Smooth

type ActivationLike = FunctionLike
"""A name such as "relu" or "leaky_relu(0.1)"; or text, a SymPy expression or a function in x."""

_X = variable("x")
_STEEPEST = 1000
_BRACKETS = r"\([^()]*\)"
_POWER_OF_RELU = re.compile(
    rf"relu\s*(?P<power>[²³]|(\^|\*\*)\s*([\d.]+|{_BRACKETS})?)\s*(?P<argument>{_BRACKETS})?"
)
# These are the constants of torch.nn.SELU.
_SELU_ALPHA = Fraction("1.6732632423543772848170429916717")
_SELU_SCALE = Fraction("1.0507009873554804934193349852946")


def _leaky_relu(slope: Fraction = Fraction(1, 100)) -> Activation:
    if abs(slope) > _STEEPEST:
        raise InputError(f"The slope of leaky_relu must be from -{_STEEPEST} to {_STEEPEST}.")
    return LeakyRelu(Fraction(slope))


def _elu(alpha: Fraction = Fraction(1)) -> Activation:
    if abs(alpha) > _STEEPEST:
        raise InputError(f"The alpha of elu must be from -{_STEEPEST} to {_STEEPEST}.")
    return Elu(Fraction(alpha), Fraction(1)) if alpha else LeakyRelu(Fraction(0))


def _relu_power(power: Fraction) -> Activation:
    if not 1 <= power <= limits.RELU_POWER:
        raise InputError(f"A power of relu must be from 1 to {limits.RELU_POWER}.")
    return LeakyRelu(Fraction(0)) if power == 1 else ReluPower(Fraction(power))


_NAMED: dict[str, Callable[..., Activation]] = {
    "relu": lambda: LeakyRelu(Fraction(0)),
    "leaky_relu": _leaky_relu,
    "abs": lambda: LeakyRelu(Fraction(-1)),
    "linear": lambda: LeakyRelu(Fraction(1)),
    **{kind.name: kind for kind in WITHOUT_PARAMETERS},
    "tanh": lambda: Smooth(apply("tanh", _X), "tanh"),
    "sigmoid": lambda: Smooth(apply("sigmoid", _X), "sigmoid"),
    "silu": lambda: Smooth(apply("silu", _X), "silu"),
    "softplus": lambda: Smooth(apply("softplus", _X), "softplus"),
    "elu": _elu,
    "selu": lambda: Elu(_SELU_ALPHA, _SELU_SCALE),
}


def read_activation(source: ActivationLike) -> Activation:
    """Read a name, "leaky_relu(0.1)", a formula in x, a SymPy expression or a function."""
    if not isinstance(source, Hashable):
        raise InputError(f"An activation is a name, a formula or a function, not {source!r}.")
    return _read_activation(source)


@lru_cache(maxsize=128)
def _read_activation(source: ActivationLike) -> Activation:
    if isinstance(source, str):
        source = _with_argument(source.strip().lower())
        # Brackets that hold x make a formula, as in sin(2x).
        if not re.search(r"\(.*(?<![a-z])x(?![a-z])", source):
            if call := parse_call(source, _NAMED):
                return _NAMED[call[0]](*call[1])
            if source.isidentifier() and source != "x":
                others = ["relu^2", "a formula such as x*tanh(softplus(x))"]
                raise unknown("activation", source, [*_NAMED, *others])
    formula = function_of("x", source)
    if formula is None:
        raise InputError(
            f"The activation {describe(source)} has no formula. Write it with arithmetic and "
            "NumPy functions, and no branches, or as text such as 'x*sigmoid(x)'."
        )
    return _of_formula(formula)


def _with_argument(text: str) -> str:
    """Spell "relu^2" as "relu(x)^2", and "relu^2(x - 1)" as "relu(x - 1)^2"."""
    if (found := _POWER_OF_RELU.match(text)) is None:
        return text
    rest = text[found.end() :]
    if rest.lstrip().startswith("("):
        # The parser would take these brackets for a further factor.
        raise InputError("Put the power of relu after its argument, as in relu(x/(1 + x^2))^2.")
    return f"relu{found['argument'] or '(x)'}{found['power']}{rest}"


def _of_formula(formula: Formula) -> Activation:
    if not formula.variables:
        raise InputError("An activation must depend on x.")
    base, power = formula, Fraction(1)
    if formula.kind == "^" and formula.operands[1].kind == "number":
        base, power = formula.operands[0], formula.operands[1].value
    if any(base.is_written_as(ramp) for ramp in _RAMPS):
        return _relu_power(power)
    for name in ("abs", "tanh", "sigmoid", "silu", "softplus", "elu"):
        if formula.is_written_as(apply(name, _X)):
            return _NAMED[name]()
    require_finite(formula, "x", reach=REACH)
    return Piecewise(formula) if kinks_of(formula) else Smooth(formula)


_RAMPS = apply("relu", _X), apply("max", _X, 0), apply("max", 0, _X)
