"""What the library raises when it cannot give a right answer."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The request cannot be carried out, and the message says why."""


class DivergenceError(InputError):
    """The step size makes training blow up."""


class AccuracyWarning(UserWarning):
    """Some values have fewer correct digits than were asked for."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Build the error for a misspelt name, with the nearest valid one."""
    choices = list(choices)
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(
        f"Unknown {kind} {str(name)[:60]!r}.{hint} Choose from: {', '.join(choices)}."
    )


def require_type(name: str, value: object, kind: type) -> None:
    """Refuse an argument of the wrong class."""
    if not isinstance(value, kind):
        refuse_module(name, value)
        raise InputError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}.")


def refuse_module(name: str, value: object) -> None:
    """Point a torch module that was given in the wrong place to where it belongs."""
    if hasattr(value, "named_parameters"):
        raise InputError(
            f"{name} cannot be a torch module. Give that as `model=` to train, spectral_bias or "
            "validate. network.model_spectrum makes a kernel of it, and model_target a target."
        )


def require_choice(kind: str, name: object, choices: Iterable[str]) -> None:
    """Refuse a name that is not one of the choices."""
    choices = list(choices)
    if name not in choices:
        raise unknown(kind, name, choices)
