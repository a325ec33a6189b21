"""Commands that train or draw. They import torch and Matplotlib only when they run."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from ntk_spectra import options as o
from ntk_spectra import pictures
from spectral.errors import require_choice
from spectral.tables import FORMATS
lazy import validation
lazy from network import Simulation
lazy from validation import Result
lazy from validation.reporting.results import reserve


def _reserve(kind: str, out: Path, image_format: str, overwrite: bool) -> None:
    """Fail before the work, and not after it, if the result could not be saved."""
    reserve(kind, out, image_format=image_format, overwrite=overwrite)


def _drawn(result: Result, bounds: bool) -> Result:
    return result if bounds else result.without_bounds()


def _save(result: Result, out: Path, image_format: str, overwrite: bool) -> None:
    result.save(out, image_format=image_format, overwrite=overwrite)
    _announce(result, out)


def _announce(result: Result, out: Path) -> None:
    print(result)
    print(f"Saved in {out}", file=sys.stderr)


@o.with_problem_options
def validate(
    context: Context,
    out: o.Out,
    width: o.Width = 1000,
    runs: o.Runs = 20,
    checkpoints: o.Checkpoints = None,
    test_points: Annotated[int, Option(help="Fresh points on which each run is measured.")] = 200,
    dtype: Annotated[str, Option(help="auto, float32 or float64.")] = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
    forecast: Annotated[
        bool | None,
        Option(
            "--forecast/--no-forecast",
            help="Add the forecast for this width.  [default: if it costs no more than the runs]",
        ),
    ] = None,
    bounds: o.Bounds = True,
    axis: Annotated[str, Option(help="Plot against step or lr-sum.")] = "step",
    image_format: o.ImageFormat = "png",
    overwrite: o.Overwrite = False,
) -> None:
    """Train finite networks by SGD, and compare them with the predictions."""
    problem = o.problem_of(context)
    simulation = Simulation(
        width=width,
        runs=runs,
        seed=context.params["seed"],
        test_points=test_points,
        checkpoints=o.checkpoints_of(checkpoints),
        dtype=dtype,
        device=device,
        threads=threads,
    )
    _reserve("validate", out, image_format, overwrite)
    result = validation.validate(problem, simulation, forecast=forecast, axis=axis)
    _save(_drawn(result, bounds), out, image_format, overwrite)


@o.with_problem_options
def forecast(
    context: Context,
    width: Annotated[
        str, Option(metavar="N,...", help="Units in each hidden layer. A list compares widths.")
    ] = "1000",
    checkpoints: o.Checkpoints = None,
    precision: o.Precision = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
    format: o.Format = "text",
    out: Annotated[Path | None, Option(help="Also save the table and figure here.")] = None,
    bounds: o.Bounds = True,
    image_format: o.ImageFormat = "png",
    overwrite: o.Overwrite = False,
) -> None:
    """Give the learning curve at finite width, measured on narrow stand-ins."""
    require_choice("format", format, FORMATS)
    widths, problem = o.integers("width", width), o.problem_of(context)
    if out is None:
        o.refuse_with(context, "without --out", "bounds", "image_format", "overwrite")
    else:
        _reserve("forecast", out, image_format, overwrite)
    result = validation.forecast(
        problem,
        width=widths,
        checkpoints=o.checkpoints_of(checkpoints),
        precision=precision,
        seed=context.params["seed"],
        threads=threads,
        device=device,
    )
    table = replace(
        result.table,
        notes=tuple(result.notes),
        settings=result.settings,
        leading_notes=len(result.findings["forecasts"]),
    )
    o.show(table, format, said=problem.domain.remarks)
    if out is not None:
        _drawn(result, bounds).save(out, image_format=image_format, overwrite=overwrite)
        print(f"Saved in {out}", file=sys.stderr)


def reproduce(
    context: Context,
    name: Annotated[
        str,
        Argument(
            help="demo, figure1, figure3, figure4, figure5, figure6, theorem1, spectral-bias, "
            "width, coupling, sign-polynomial or adversarial."
        ),
    ],
    out: o.Out,
    quick: Annotated[bool, Option("--quick", help="Small settings, for a laptop.")] = False,
    seed: o.Seed = 0,
    device: o.Device = "auto",
    data: o.Data = None,
    labels: o.Labels = None,
    classes: o.Classes = "0,1",
    drop: o.Drop = None,
    keep: o.Keep = None,
    array: o.ArrayName = None,
    bounds: o.Bounds = True,
    image_format: o.ImageFormat = "png",
    overwrite: o.Overwrite = False,
) -> None:
    """Redraw a figure of the papers. figure6 needs MNIST's files as --data and --labels."""
    dataset = o.dataset_of(context)
    _reserve(name, out, image_format, overwrite)
    result = validation.reproduce(name, quick=quick, seed=seed, data=dataset, device=device)
    _save(_drawn(result, bounds), out, image_format, overwrite)


def adversarial(
    context: Context,
    out: o.Out,
    radius: Annotated[float, Option(help="How far the attack may move a point.")],
    toy: Annotated[str, Option(help="Without --data: octahedron, arc or cube.")] = "octahedron",
    data: o.Data = None,
    labels: o.Labels = None,
    classes: o.Classes = None,
    drop: o.Drop = None,
    keep: o.Keep = None,
    array: o.ArrayName = None,
    loss: Annotated[str, Option(help="hinge or absolute.")] = "hinge",
    lr: o.Lr = 0.5,
    steps: o.Steps = 4000,
    width: o.Width = 1024,
    runs: o.Runs = 4,
    seed: o.Seed = 0,
    image_format: o.ImageFormat = "png",
    overwrite: o.Overwrite = False,
) -> None:
    """Compare plain and adversarial training of the two-layer network."""
    if dataset := o.dataset_of(context):
        o.refuse_with(context, "with --data", "toy")
    _reserve("adversarial", out, image_format, overwrite)
    result = validation.adversarial_study(
        dataset or toy,
        radius=radius,
        loss=loss,
        lr=lr,
        steps=context.params["steps"],
        width=width,
        runs=runs,
        seed=seed,
    )
    _save(result, out, image_format, overwrite)


def sweep(
    study: Annotated[Path, Argument(help="A TOML file of settings. Each list is an axis.")],
    out: o.Out,
    scheduler: Annotated[str | None, Option(help="Address of a Dask scheduler.")] = None,
) -> None:
    """Run validate over a grid. The same command resumes an interrupted sweep."""
    result = validation.sweep(study, out, scheduler=scheduler)
    _announce(result, out)
    if any(cell["status"] == "failed" for cell in result.findings["cells"]):
        raise Exit(1)


def redraw(
    result: Annotated[Path, Argument(help="A folder of saved results.")],
    picture: Annotated[Path, Argument(help="The .png, .pdf or .svg file to write.")],
    bounds: o.Bounds = True,
    figure_size: pictures.FigureSize = None,
    panel: pictures.PanelIndex = None,
    title: pictures.Title = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Draw a saved result again from its numbers, at any size."""
    save = pictures.saver(figure_size, panel, title=title, overwrite=overwrite)
    save(_drawn(validation.load_result(result), bounds), picture)
