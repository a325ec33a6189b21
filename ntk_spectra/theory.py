"""Commands that need no training, unless `plan` is given a width."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import spectral
from ntk_spectra import options as o
from ntk_spectra import pictures
from ntk_spectra.width_plans import plan_with_width
from spectral import InputError
from spectral.eigen import grids
from spectral.eigen.symbolic import exact_table
from spectral.errors import require_choice
from spectral.settings import ARCHITECTURE_KEYS
from spectral.tables import FORMATS
lazy from validation import plot_gram_spectrum, plot_spectra

Kernel = Annotated[
    str | None,
    Option(
        help="Instead of the network's: a formula in t, laplace(s), gaussian(s), "
        "matern(nu,s), polynomial(p,c), arc_cosine(n) or two_layer."
    ),
]


def eigenvalues(
    context: Context,
    depth: Annotated[
        str, Option(metavar="N,...", help="Hidden layers. A list makes a grid.")
    ] = "4",
    dim: Annotated[
        str, Option(metavar="N,...", help="Ambient dimension. A list makes a grid.")
    ] = "5",
    domain: o.Domain = None,
    max_degree: Annotated[int, Option(help="Highest degree.")] = 20,
    activation: o.Activation = "relu",
    weight_std: o.WeightStd = 1.0,
    bias_std: o.BiasStd = 0.0,
    train_readout: o.TrainReadout = False,
    residual: o.Residual = None,
    layers: Annotated[str | None, Option(metavar="N,...", help="Only these layers' part.")] = None,
    by_layer: Annotated[bool, Option("--by-layer", help="A table for each layer.")] = False,
    nngp: Annotated[bool, Option("--nngp", help="The NNGP instead of the NTK.")] = False,
    kernel: Kernel = None,
    digits: Annotated[int | None, Option(help="Correct digits.  [default: 12 or more]")] = None,
    method: Annotated[str, Option(help="auto, contour, series or quadrature.")] = "auto",
    exact: Annotated[bool, Option("--exact", help="Exact expressions. Allows --dim d.")] = False,
    coefficients: Annotated[
        bool, Option("--coefficients", help="Add the expansion's coefficients.")
    ] = False,
    measure: Annotated[str, Option(help="probability or surface.")] = "probability",
    data: o.Data = None,
    labels: o.Labels = None,
    classes: o.Classes = None,
    drop: o.Drop = None,
    keep: o.Keep = None,
    array: o.ArrayName = None,
    top: Annotated[int | None, Option(help="With --data, how many eigenvalues.")] = None,
    device: o.Device = "auto",
    across: Annotated[
        str | None,
        Option(help="depth, dim or layer: a column for each, and a row for each degree."),
    ] = None,
    columns: Annotated[str | None, Option(help="Only these, as in degree,eigenvalue.")] = None,
    format: o.Format = "text",
    plot: Annotated[Path | None, Option(help="Also draw to this .png, .pdf or .svg file.")] = None,
    figure_size: pictures.FigureSize = None,
    panel: pictures.PanelIndex = None,
    title: pictures.Title = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Tabulate a kernel's eigenvalues, on the sphere, on the cube or on data."""
    require_choice("format", format, FORMATS)
    if plot is None:
        o.refuse_with(context, "without --plot", "figure_size", "panel", "title")
    save = pictures.saver(figure_size, panel, title=title, overwrite=overwrite)
    kernels: dict[grids.Label, spectral.Kernel]
    if kernel is not None:
        o.refuse_with(context, "with --kernel", *ARCHITECTURE_KEYS, "layers", "by_layer", "nngp")
        kernels = {(): spectral.as_kernel(kernel)}
    else:
        kernels = grids.network_kernels(
            spectral.Architecture(1, activation, weight_std, bias_std, train_readout, residual),
            depths=o.integers("depth", depth),
            layers=None if layers is None else o.integers("layers", layers),
            by_layer=by_layer,
            use_nngp=nngp,
        )
    first, *others = kernels.values()
    if (data or exact) and (others or "," in dim):
        raise InputError("--data and --exact take one kernel and one dimension, not a grid.")
    numerical = ("digits", "method", "coefficients", "measure", "across")
    if dataset := o.dataset_of(context):
        o.refuse_with(context, "with --data", "dim", "domain", "max_degree", "exact", *numerical)
        found = spectral.gram_spectrum(first, dataset, count=top)
        o.show(found.table(), format, columns)
        if plot:
            save(plot_gram_spectrum(found), plot)
        return
    o.refuse_with(context, "without --data", "top", "device")
    if exact:
        o.refuse_with(context, "with --exact", "plot", *numerical)
        if domain not in (None, "sphere"):
            raise InputError("--exact is for the sphere. On the cube, ask for --digits.")
        number = None if dim == "d" else o.integers("dim", dim)[0]
        o.show(exact_table(first, max_degree=max_degree, dim=number), format, columns)
        return
    grids.require_across(kernels, across)
    if across:
        o.refuse_with(context, "with --across", "coefficients")
    spectra = grids.spectra_of(
        kernels,
        o.integers("dim", dim),
        max_degree=max_degree,
        digits=digits,
        method=method,
        domain=domain or "sphere",
    )
    if across:
        table = grids.side_by_side(spectra, across, measure=measure)
    else:
        table = grids.stack(spectra, coefficients=coefficients, measure=measure)
    o.show(table, format, columns)
    if plot:
        save(plot_spectra(*spectra.values()), plot)


def target(
    formula: Annotated[str, Argument(help=o.TARGET_HELP)],
    dim: Annotated[int, Option(help="Ambient dimension.")] = 5,
    domain: o.Domain = None,
    seed: o.Seed = 0,
    max_degree: Annotated[
        int | None, Option(help="Highest degree.  [default: a polynomial's own, or about 24]")
    ] = None,
    format: o.Format = "text",
) -> None:
    """Split a target into harmonic degrees."""
    built = spectral.as_target(formula, dim=dim, seed=seed, domain=domain or "sphere")
    o.show(built.table(max_degree=max_degree), format)


@o.with_problem_options
def predict(
    context: Context,
    kernel: Kernel = None,
    spectrum: o.Spectrum = None,
    trace: o.Trace = None,
    trace_error: o.TraceError = None,
    complete: o.Complete = False,
    energy: o.Energy = None,
    checkpoints: o.Checkpoints = None,
    by_degree: Annotated[
        bool, Option("--by-degree", help="Add each of the target's degrees.")
    ] = False,
    device: o.Device = "auto",
    format: o.Format = "text",
) -> None:
    """Give the exact learning curve and the paper's bounds, with no training."""
    _refuse_device_without_data(context, "without --data")
    problem = o.problem_of(context)
    prediction = spectral.predict(problem, checkpoints=o.checkpoints_of(checkpoints))
    o.show(prediction.table(by_degree=by_degree), format, said=problem.domain.remarks)


@o.with_problem_options
def plan(
    context: Context,
    kernel: Kernel = None,
    spectrum: o.Spectrum = None,
    trace: o.Trace = None,
    trace_error: o.TraceError = None,
    complete: o.Complete = False,
    energy: o.Energy = None,
    error: Annotated[
        float, Option(help="The error to reach, as a share of the starting error.")
    ] = 0.1,
    width: Annotated[
        str | None,
        Option(
            metavar="N|auto",
            help="Answer for this width, or find one, from forecasts.  [default: infinite]",
        ),
    ] = None,
    precision: o.Precision = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
    format: o.Format = "text",
) -> None:
    """Give the steps needed for an error, the best and the largest step size, and the floor."""
    require_choice("format", format, FORMATS)
    if width is None:
        o.refuse_with(context, "without --width", "precision", "threads")
        _refuse_device_without_data(context, "without --width or --data")
        o.show(spectral.plan(o.problem_of(context), error=error), format)
        return
    o.show(plan_with_width(context), format)


def _refuse_device_without_data(context: Context, reason: str) -> None:
    """In theory, only a Gram matrix goes to a GPU."""
    if context.params["data"] is None:
        o.refuse_with(context, reason, "device")
