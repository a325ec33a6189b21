"""The list of commands, and how their errors reach the user."""

import sys
import warnings
from collections.abc import Callable
from inspect import signature
from typing import Annotated, get_args
lazy from importlib.metadata import version

import typer

from ntk_spectra import practice, regression, theory
from spectral import AccuracyWarning, InputError
from spectral.formulas.constants import read_number


def _accept_formulas(command: Callable[..., None]) -> None:
    """Let each of a command's options for a real number take a formula too."""
    for parameter in signature(command).parameters.values():
        if get_args(parameter.annotation)[:1] in ((float,), (float | None,)):
            option = get_args(parameter.annotation)[1]
            option.parser, option.metavar = _read_number, option.metavar or "NUMBER"


def _read_number(value: object) -> object:
    try:
        return read_number("It", value)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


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
    _accept_formulas(command)
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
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
