"""What `plan` does with --width, and the command that checks its answer."""

import shlex
from dataclasses import replace

from typer import Context

from ntk_spectra import options as o
from spectral import InputError, Problem, Table
lazy from validation import find_width, plan_at_width
lazy from validation.forecasting.plans.milestones import planned
lazy from validation.forecasting.plans.width_plan import POINTS_TO_CHECK, runs_to_check

_NOT_HANDED_ON = ("steps", "error", "width", "precision", "format")
"""`validate` gets every other option that was typed."""


def plan_with_width(context: Context) -> Table:
    """Plan for the width that was given, or find one."""
    given = context.params
    width, problem = _read_width(given["width"]), o.problem_of(context)
    options = {name: given[name] for name in ("error", "precision", "seed", "threads", "device")}
    if width is None:
        found = find_width(problem, **options)
        if found.width is None or found.steps is None:
            return found.table()
        return found.table(check=_validate_command(context, problem, found.width, found.steps))
    table = plan_at_width(problem, width=width, **options)
    if "steps_to_error" in table.columns["quantity"]:
        steps = planned(table, "steps_to_error")
        if steps > 0:
            check = _validate_command(context, problem, width, int(steps))
            return replace(table, notes=(*table.notes, f"Check it by training: {check}"))
    return table


def _read_width(text: str) -> int | None:
    try:
        return None if text == "auto" else int(text)
    except ValueError:
        raise InputError(f"--width takes a whole number or auto, not {text[:40]!r}.") from None


def _validate_command(context: Context, problem: Problem, width: int, steps: int) -> str:
    words = ["ntk-spectra", "validate"]
    for name, value in context.params.items():
        if name not in _NOT_HANDED_ON and o.was_typed(context, name):
            words += _as_typed(f"--{name.replace('_', '-')}", value)
    runs = runs_to_check(problem, width, steps)
    words += ["--width", str(width), "--steps", str(steps), "--runs", str(runs)]
    return shlex.join([*words, "--test-points", str(POINTS_TO_CHECK), "--out", f"width-{width}"])


def _as_typed(option: str, value: object) -> list[str]:
    if value is True:
        return [option]
    values = value if isinstance(value, list | tuple) else [value]
    texts = (str(own).removesuffix(".0") if isinstance(own, float) else str(own) for own in values)
    return [word for text in texts for word in (option, text)]
