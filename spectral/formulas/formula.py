"""A user's formula as a graph of operations, which is walked and never executed."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any

lazy import sympy

from spectral import limits
from spectral.errors import InputError
from spectral.numerics.arithmetic import Arithmetic, Symbols, Value, as_typed

ODD_FUNCTIONS = ("sin", "tan", "asin", "atan", "sinh", "tanh", "erf", "sign")
EVEN_FUNCTIONS = ("cos", "cosh", "abs")
FUNCTIONS = (*ODD_FUNCTIONS, *EVEN_FUNCTIONS, "exp", "log", "sqrt", "acos")
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

_LARGEST_NUMBER = 1e300


def _method(symbol: str, *, reflected: bool = False) -> Callable[[Formula, Any], Formula]:
    if reflected:
        return lambda self, other: apply(symbol, other, self)
    return lambda self, other: apply(symbol, self, other)


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """One node: "number", "pi", "variable", an operator, "^" or a function.

    Nodes answer Python's operators and NumPy's functions, so calling a user's function on a
    variable records its formula.
    """

    kind: str
    operands: tuple[Formula, ...] = ()
    value: Any = None

    __add__, __radd__ = _method("+"), _method("+", reflected=True)
    __sub__, __rsub__ = _method("-"), _method("-", reflected=True)
    __mul__, __rmul__ = _method("*"), _method("*", reflected=True)
    __truediv__, __rtruediv__ = _method("/"), _method("/", reflected=True)
    __pow__, __rpow__ = _method("^"), _method("^", reflected=True)

    def __neg__(self) -> Formula:
        return apply("*", -1, self)

    def __abs__(self) -> Formula:
        return apply("abs", self)

    def __bool__(self) -> bool:
        raise TypeError("A branch on the variable has no formula.")

    def clip(self, low: Any, high: Any, **_: Any) -> Formula:
        """Serve `numpy.clip`."""
        return apply("min", apply("max", self, low), high)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return NotImplemented if method != "__call__" else apply(ufunc.__name__, *inputs)

    def _sympy_(self) -> Any:
        return self.evaluate({name: sympy.Symbol(name) for name in self.variables}, Symbols())

    @cached_property
    def nodes(self) -> list[Formula]:
        """Every node once, operands first. There is no recursion, since sums can be long."""
        ordered: dict[Formula, None] = {}
        stack = [self]
        while stack:
            waiting = [node for node in stack[-1].operands if node not in ordered]
            if waiting:
                stack.extend(waiting)
            else:
                ordered[stack.pop()] = None
        return list(ordered)

    @property
    def variables(self) -> set[str]:
        """The names that the formula depends on."""
        return {node.value for node in self.nodes if node.kind == "variable"}

    @property
    def integer(self) -> int | None:
        """The value, if this node is a whole number."""
        return int(self.value) if self.kind == "number" and self.value.denominator == 1 else None

    def is_written_as(self, other: Formula) -> bool:
        """Say whether two formulas have the same operations on the same operands."""
        if (self.kind, self.value) != (other.kind, other.value):
            return False
        return all(a.is_written_as(b) for a, b in zip(self.operands, other.operands, strict=True))

    def fold[T](self, visit: Callable[[Formula, list[T]], T]) -> T:
        """Compute visit(node, results of its operands) from the leaves up."""
        last_use = {operand: node for node in self.nodes for operand in node.operands}
        results: dict[Formula, T] = {}
        for node in self.nodes:
            results[node] = visit(node, [results[operand] for operand in node.operands])
            for operand in node.operands:
                if last_use[operand] is node:
                    results.pop(operand, None)
        return results[self]

    def evaluate(self, variables: Mapping[str, Value], ops: Arithmetic) -> Value:
        """Compute the value in one arithmetic."""
        return self.fold(lambda node, operands: node.operate(operands, variables, ops))

    def operate(
        self, operands: list[Value], variables: Mapping[str, Value], ops: Arithmetic
    ) -> Value:
        """Carry out this node's own operation on the values of its operands."""
        match self.kind:
            case "number":
                return ops.number(self.value)
            case "pi":
                return ops.pi
            case "variable":
                return variables[self.value]
            case "^":
                whole = self.operands[1].integer
                # FLINT's power of a ball that holds 0 is NaN, so its midpoint is taken.
                return ops.rounded(operands[0]) ** (operands[1] if whole is None else whole)
            case symbol if symbol in OPERATORS:
                return OPERATORS[symbol](*operands)
        return ops.call(self.kind, operands[0])


PI = Formula("pi")


def variable(name: str) -> Formula:
    """Make a variable."""
    return Formula("variable", value=name)


def as_node(value: object) -> Formula:
    """Wrap a number as a node, and pass a node through."""
    if isinstance(value, Formula):
        return value
    if not isinstance(value, Real):
        raise TypeError(f"{type(value).__name__} cannot be part of a formula.")
    if value == math.pi:
        return PI
    exact = as_typed(value)
    if abs(exact) > _LARGEST_NUMBER or _bits(exact) > limits.NUMBER_BITS:
        raise InputError("A number in the formula is too large or has too many digits.")
    return Formula("number", value=exact)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


ALIASES = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "power": "^",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "absolute": "abs",
    "ln": "log",
    "maximum": "max",
    "minimum": "min",
    "expit": "sigmoid",
}
DERIVED: dict[str, Callable[..., Formula]] = {
    "max": lambda a, b: (a + b + abs(a - b)) / 2,
    "min": lambda a, b: (a + b - abs(a - b)) / 2,
    "relu": lambda x: (x + abs(x)) / 2,
    "sigmoid": lambda x: (1 + apply("tanh", x / 2)) / 2,
    "silu": lambda x: x * apply("sigmoid", x),
    "softplus": lambda x: apply("log", 1 + apply("exp", x)),
    # Below 0 this is exp(x) - 1, in a form that keeps its digits near 0.
    "elu": lambda x: apply("relu", x) + _exp_less_one(apply("tanh", apply("min", x, 0) / 2)),
    "negative": lambda x: -x,
    "square": lambda x: x**2,
    "log1p": lambda x: apply("log", 1 + x),
}


def _exp_less_one(tanh_of_half: Formula) -> Formula:
    return 2 * tanh_of_half / (1 - tanh_of_half)


def apply(name: str, *arguments: Formula | float | Fraction) -> Formula:
    """Build the node for an operator or function, working out rational constants at once."""
    name = ALIASES.get(name, name)
    operands = tuple(as_node(argument) for argument in arguments)
    if name not in (*OPERATORS, "^", *FUNCTIONS, *DERIVED):
        raise TypeError(f"{name} is not a known function.")
    expected = 2 if name in (*OPERATORS, "^", "max", "min") else 1
    if len(operands) != expected:
        raise InputError(f"{name} takes {expected} argument(s), not {len(operands)}.")
    if name in DERIVED:
        return DERIVED[name](*operands)
    if name == "^":
        return _power(*operands)
    if name == "/" and operands[1].integer == 0:
        raise InputError("The formula divides by zero.")
    if name in OPERATORS and all(operand.kind == "number" for operand in operands):
        return as_node(OPERATORS[name](operands[0].value, operands[1].value))
    return Formula(name, operands)


def _power(base: Formula, exponent: Formula) -> Formula:
    if exponent.kind == "number" and abs(exponent.value) > limits.EXPONENT:
        raise InputError(f"An exponent in the formula is above the limit of {limits.EXPONENT:,}.")
    whole = exponent.integer
    if whole is not None and whole < 0:
        return 1 / base ** (-whole)
    if whole is not None and base.kind == "number":
        if (_bits(base.value) - 1) * whole > limits.NUMBER_BITS:
            raise InputError("A power in the formula is too large.")
        return as_node(base.value**whole)
    return Formula("^", (base, exponent))
