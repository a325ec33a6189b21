"""Read a formula as people type it. The text is never handed to `eval`."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from fractions import Fraction
from inspect import Signature, signature
from typing import Any

from spectral import limits
from spectral.errors import InputError, unknown
from spectral.formulas.formula import (
    ALIASES,
    DERIVED,
    FUNCTIONS,
    PI,
    Formula,
    apply,
    as_node,
    variable,
)

_SPELLINGS = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "∗": "*", "÷": "/", "⁄": "/", "π": " pi "}
    | {"{": "(", "}": ")", "[": "(", "]": ")"}
)
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?)"
    r"|(?P<coordinate>x_?[0-9]+|x_\([0-9]+\))"
    r"|(?P<name>log1p|[a-z_]+)"
    r"|(?P<symbol>\S)"
)
_CALLABLE = {*FUNCTIONS, *DERIVED, *ALIASES}
_MOST_DIGITS = 1000
_MOST_EXPONENT_DIGITS = 3


def parse(text: str) -> Formula:
    """Parse text with + - * / ^ **, brackets, functions and products written side by side.

    >>> sorted(parse("2X_1 x2² − 1/3").variables)
    ['x1', 'x2']
    """
    if len(text) > limits.FORMULA_LENGTH:
        raise InputError(f"The formula is longer than {limits.FORMULA_LENGTH:,} characters.")
    # Normalising would join these to the digit before them, so that x1² became x12.
    text = re.sub("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: f"^({power[0]})", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda fraction: f" {fraction[0]} ", text)
    text = unicodedata.normalize("NFKC", text).lower().translate(_SPELLINGS).replace("**", "^")
    parser = _Parser([(match.lastgroup or "", match[0]) for match in _TOKEN.finditer(text)])
    formula = parser.sum()
    parser.expect("")
    return formula


def parse_call(
    text: str, functions: Mapping[str, Callable[..., object]]
) -> tuple[str, list[Any]] | None:
    """Read "name" or "name(1, 0.5)" for one of these functions. Give None for other text."""
    call = re.fullmatch(r"([a-z_-]+)\s*(?:\(([^()]*)\))?", text.strip().lower())
    if not call or (name := call[1].replace("-", "_")) not in functions:
        return None
    nodes = [parse(part) for part in call[2].split(",")] if call[2] else []
    parameters = signature(functions[name]).parameters.values()
    positional = [p for p in parameters if p.kind != p.KEYWORD_ONLY]
    try:
        Signature(positional).bind(*nodes)
        if all(node.kind == "number" for node in nodes):
            return name, [node.value if node.integer is None else node.integer for node in nodes]
    except TypeError:
        pass
    raise InputError(f"Write {name}({', '.join(p.name for p in positional)}), with plain numbers.")


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, tokens: list[tuple[str, str]]) -> None:
        # Each token is a kind and a text. The next one is last in the list.
        self.tokens = [("end", ""), *reversed(tokens)]
        self.nesting = 0

    def take(self, *symbols: str) -> str | None:
        """Remove and give the next token, if it is one of these."""
        return self.tokens.pop()[1] if self.tokens[-1][1] in symbols else None

    def expect(self, symbol: str) -> None:
        if self.take(symbol) is None:
            raise self.unexpected()

    def unexpected(self) -> InputError:
        text = self.tokens[-1][1]
        if not text:
            return InputError("The formula ends too early: a term or a ')' is missing.")
        hint = {",": " Decimals take a point.", "|": " Write abs(...)."}.get(text, "")
        return InputError(f"Unexpected {text[:40]!r} in the formula.{hint}")

    def sum(self) -> Formula:
        total = self.product()
        while symbol := self.take("+", "-"):
            total = apply(symbol, total, self.product())
        return total

    def product(self) -> Formula:
        total, divided = self.signed(), False
        while True:
            if symbol := self.take("*", "/"):
                total, divided = apply(symbol, total, self.signed()), symbol == "/"
            elif self.tokens[-1][0] in ("coordinate", "name") or self.tokens[-1][1] == "(":
                factor = self.signed()
                # 1/2 x1 is half of x1, but t/2pi is read both ways.
                if divided and (total.kind != "number" or not factor.variables):
                    raise InputError("a/b c is ambiguous: write a/(b*c) or a/b*c.")
                total, divided = total * factor, False
            else:
                return total

    def signed(self) -> Formula:
        self.nesting += 1
        if self.nesting > limits.FORMULA_NESTING:
            raise InputError(f"The formula nests deeper than {limits.FORMULA_NESTING} levels.")
        if sign := self.take("+", "-"):
            result = self.signed() if sign == "+" else -self.signed()
        else:
            result = self.atom()
            if self.take("^"):
                result = result ** self.signed()
        self.nesting -= 1
        return result

    def atom(self) -> Formula:
        if self.take("("):
            inner = self.sum()
            self.expect(")")
            return inner
        if self.tokens[-1][0] in ("symbol", "end"):
            raise self.unexpected()
        kind, text = self.tokens.pop()
        if kind == "name":
            return self.named(text)
        exponent = text.partition("e")[2].lstrip("+-0")
        if len(text) > _MOST_DIGITS or len(exponent) > _MOST_EXPONENT_DIGITS:
            raise InputError("A number in the formula is too large or has too many digits.")
        if kind == "number":
            return as_node(Fraction(text))
        return variable(f"x{int(text.strip('x_()'))}")

    def named(self, name: str) -> Formula:
        if name == "pi":
            return PI
        if name == "e":
            return apply("exp", 1)
        if len(name) == 1:
            return variable(name)
        if name not in _CALLABLE:
            raise unknown("name in the formula", name, [*FUNCTIONS, "max", "min", "sigmoid", "pi"])
        if not self.take("("):
            raise InputError(f"{name} needs brackets: {name}(...).")
        arguments = [self.sum()]
        while self.take(","):
            arguments.append(self.sum())
        self.expect(")")
        return apply(name, *arguments)
