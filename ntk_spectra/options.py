"""Options that several commands share, and their conversion to library objects."""

import sys
from collections.abc import Callable, Container
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from spectral import Dataset, InputError, Problem, Table
from spectral.eigen.matrices.accelerator import Accelerator, accelerated_by
from spectral.settings import (
    ARCHITECTURE_KEYS,
    DATA_KEYS,
    SPECTRUM_KEYS,
    dataset_from,
    problem_from,
)
lazy from network.gram import start_card


def _offer_gram_matrices(context: Context, device: str) -> str:
    """Do as `network.gram_device` does until the command ends, but import torch only if needed."""

    def start(name: str) -> Accelerator | None:
        return start_card(name)

    context.with_resource(accelerated_by(start, device))
    return device


Depth = Annotated[int, Option(help="Hidden layers.")]
Activation = Annotated[
    str,
    Option(
        help="relu, leaky_relu(slope), abs, linear, relu^p, erf, gelu, silu, softplus, elu, selu, "
        "tanh, sigmoid, sin, cos or a formula in x."
    ),
]
WeightStd = Annotated[float, Option(help="Scale of the weights, as in 1.4 or sqrt(2).")]
BiasStd = Annotated[float, Option(help="Scale of the biases.")]
TrainReadout = Annotated[bool, Option("--train-readout", help="Train the output layer too.")]
Residual = Annotated[
    float | None, Option(help="Add skip paths, with this factor on each branch.  [default: none]")
]

TARGET_HELP = (
    "A formula in x1, x2, ...; or linear, quadratic, harmonic(k), zonal(c0,c1,...), teacher "
    "or random_labels. On the cube also parity(k)."
)
Target = Annotated[str | None, Option(help=TARGET_HELP)]
Dim = Annotated[int | None, Option(help="Ambient dimension.  [default: 5, or the data's]")]
Domain = Annotated[
    str | None, Option(help="Where points are uniform: sphere or cube.  [default: sphere]")
]
Init = Annotated[
    str | None,
    Option(help="symmetric, mirrored or gaussian.  [default: symmetric; mirrored with --residual]"),
]
Steps = Annotated[float, Option(metavar="N", help="Training steps, as in 2000 or 1e6.")]
Lr = Annotated[float, Option(help="Step size.")]
Momentum = Annotated[float, Option(help="Momentum, as in torch.optim.SGD. Try 0.9.")]
Schedule = Annotated[
    str, Option(help="Factor on lr: constant, inverse for 1/(t+1), or a formula in t.")
]
Noise = Annotated[
    float | None, Option(help="Standard deviation of label noise.  [default: 0.1, or 0 on data]")
]
BatchSize = Annotated[str, Option(metavar="N|full", help="Samples in a step.")]
Checkpoints = Annotated[str | None, Option(help="How many steps to report, or which: 100,200,500.")]
Width = Annotated[int, Option(help="Units in each hidden layer.")]
Runs = Annotated[int, Option(help="Independent networks.")]
Device = Annotated[
    str, Option(help="auto, cpu, cuda, or a card such as cuda:1.", callback=_offer_gram_matrices)
]
Seed = Annotated[int, Option(help="Seed of everything random.")]

Data = Annotated[Path | None, Option(help="Points, one to a row: CSV, .npy, .npz or IDX.")]
Labels = Annotated[str | None, Option(help="The labels' column (name or number), array or file.")]
Classes = Annotated[
    str | None,
    Option(help="Classes, as in 0,1,2 or all. Two become -1 and +1, and more one output each."),
]
Drop = Annotated[
    list[str] | None, Option(metavar="COLUMN,...", help="Columns to leave out, by name or number.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN,...", help="Coordinates that only look like row numbers or labels."),
]
ArrayName = Annotated[str | None, Option(help="The points' array in a .npz file.")]
TestData = Annotated[Path | None, Option(help="Held-out points, with the same columns.")]
TestLabels = Annotated[str | None, Option(help="Their labels.  [default: the column of --labels]")]
TestArray = Annotated[str | None, Option(help="Their array in a .npz file.")]
Split = Annotated[
    float | None, Option(help="Hold out this share of --data, as in 0.2, or this many rows.")
]

Spectrum = Annotated[
    Path | None,
    Option(
        help="A CSV of eigenvalues, instead of a kernel. With an energy column, the target too."
    ),
]
Trace = Annotated[float | None, Option(help="The whole trace, if --spectrum is cut off.")]
TraceError = Annotated[float | None, Option(help="That trace's standard error.")]
Complete = Annotated[bool, Option("--complete", help="--spectrum lists every eigenvalue.")]
Energy = Annotated[float | None, Option(help="The whole energy, if --spectrum is cut off.")]

Format = Annotated[str, Option(help="text, csv, json, markdown or latex.")]
Out = Annotated[Path, Option(help="Folder for the results.")]
ImageFormat = Annotated[str, Option(help="png, pdf or svg.")]
Bounds = Annotated[bool, Option(help="Draw the lines of Corollary 4 and Theorem 3.")]
Threads = Annotated[int | None, Option(help="CPU threads to use.  [default: all cores]")]
Precision = Annotated[
    float | None,
    Option(help="Train until the 95% band is this share.  [default: 0.05, or a fixed budget]"),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing results.")]


def integers(option: str, text: str) -> list[int]:
    """Read a list such as 2,4,8."""
    try:
        return [int(part) for part in text.strip().rstrip(",").split(",")]
    except ValueError:
        raise InputError(
            f"--{option} takes whole numbers such as 2 or 2,4,8, not {text[:40]!r}."
        ) from None


def checkpoints_of(text: str | None) -> int | list[int] | None:
    """Read a count, or a list of steps."""
    if text is None:
        return None
    numbers = integers("checkpoints", text)
    return numbers if "," in text else numbers[0]


def was_typed(context: Context, name: str) -> bool:
    """Say whether an option was given, and is not only at its default."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def refuse_with(context: Context, option: str, *names: str) -> None:
    """Refuse options that were typed but would be ignored."""
    for name in names:
        if was_typed(context, name):
            raise InputError(f"--{name.replace('_', '-')} has no meaning {option}.")


def _settings_of(context: Context) -> dict[str, Any]:
    """Give the options that have a value."""
    given = context.params | {"classes": context.params["classes"] or None}
    for name in ("drop", "keep"):
        given[name] = ",".join(given[name] or ())
    if given["data"] is None:
        refuse_with(context, "without --data", *DATA_KEYS)
    return {name: value for name, value in given.items() if value is not None}


def dataset_of(context: Context) -> Dataset | None:
    """Load --data, if it was given."""
    settings = _settings_of(context)
    if "data" not in settings:
        return None
    dataset = dataset_from(settings)
    _show_remarks(dataset)
    return dataset


def _show_remarks(dataset: Dataset) -> None:
    for remark in dataset.remarks:
        print(remark, file=sys.stderr)


def _problem_options(
    target: Target = None,
    data: Data = None,
    labels: Labels = None,
    classes: Classes = None,
    drop: Drop = None,
    keep: Keep = None,
    array: ArrayName = None,
    test_data: TestData = None,
    test_labels: TestLabels = None,
    test_array: TestArray = None,
    split: Split = None,
    dim: Dim = None,
    domain: Domain = None,
    depth: Depth = 4,
    activation: Activation = "relu",
    weight_std: WeightStd = 1.0,
    bias_std: BiasStd = 0.0,
    train_readout: TrainReadout = False,
    residual: Residual = None,
    init: Init = None,
    steps: Steps = 2000,
    lr: Lr = 0.3,
    momentum: Momentum = 0.0,
    schedule: Schedule = "constant",
    noise: Noise = None,
    batch_size: BatchSize = "1",
    seed: Seed = 0,
) -> None:
    """Declare, once, the options that `problem_of` reads."""


def with_problem_options(
    command: Callable[..., None], without: Container[str] = ()
) -> Callable[..., None]:
    """Put the problem's options in front of a command's own, but for those in `without`.

    Typer reads a command's options from its signature, so the wrapper shows both sets. The command
    is passed only its own, and `problem_of` finds the others in the context.
    """
    own = signature(command).parameters
    shared = signature(_problem_options).parameters.values()
    merged = [*(each for each in shared if each.name not in without), *own.values()]

    def run(**given: Any) -> None:
        command(**{name: given[name] for name in own})

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
    run.__signature__ = Signature([p.replace(kind=p.KEYWORD_ONLY) for p in merged])  # type: ignore[attr-defined]
    return run


def problem_of(context: Context) -> Problem:
    """Build the problem that a command's options describe."""
    given = context.params
    if given.get("spectrum") is not None:
        refuse_with(context, "with --spectrum", "kernel", "data", "init", *ARCHITECTURE_KEYS)
    elif (given["target"] is None) == (given["data"] is None):
        raise InputError('Give either --target, as in --target "x1*x2", or --data.')
    else:
        refuse_with(context, "without --spectrum", *SPECTRUM_KEYS)
    # Beside another kernel, the network gives only the random output at step 0.
    if given.get("kernel") is not None and given.get("init") != "gaussian":
        refuse_with(context, "with --kernel, unless --init is gaussian", *ARCHITECTURE_KEYS)
    settings = _settings_of(context)
    # The option is text, since it may also be "full".
    if settings.get("batch_size", "").isdecimal():
        settings["batch_size"] = int(settings["batch_size"])
    problem = problem_from(settings)
    if isinstance(problem.target, Dataset):
        _show_remarks(problem.target)
    return problem


def show(table: Table, format: str, columns: str | None = None, said: Container[str] = ()) -> None:
    """Print a table. With CSV its notes go to standard error, unless already `said` there."""
    if columns:
        table = table.select(*columns.replace(" ", "").split(","))
    sys.stdout.write(table.render(format))
    if format == "csv":
        print(*(note for note in table.notes if note not in said), sep="\n", file=sys.stderr)
