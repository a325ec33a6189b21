"""The list of commands, and how their errors reach the user."""

import sys
import warnings
from copy import copy
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ntk_spectra import practice, regression, theory
from spectral import AccuracyWarning, InputError
from spectral.formulas.constants import read_number


class _Command(TyperCommand):
    """A command in which every option for a real number also takes a formula."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for parameter in self.params:
            if parameter.type.name == "float":
                parameter.type = copy(parameter.type)
                parameter.type.convert = _read_number  # type: ignore[method-assign,assignment]


def _read_number(value: object, parameter: Any, context: object) -> object:
    return read_number(parameter.opts[0], value)


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    theory.eigenvalues, theory.target, theory.predict, theory.plan,
    practice.forecast, practice.validate, regression.ridge, practice.reproduce,
    practice.sweep, practice.adversarial, practice.redraw,
):  # fmt: skip
    app.command(cls=_Command)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("ntk-spectra"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Eigenvalues of neural tangent kernels on the sphere, tested against real SGD."""


def run(arguments: list[str] | None) -> None:
    """Run a command. Bad input exits with status 2, and a failure of the machine with 1."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AccuracyWarning)  # Tables carry it as a note.
            app(arguments, prog_name="ntk-spectra")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        sys.exit(1)
