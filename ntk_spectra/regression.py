"""The command for kernel ridge regression."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from ntk_spectra import options as o
from ntk_spectra.theory import Kernel
from spectral import Table
from spectral.errors import require_choice
from spectral.settings import ARCHITECTURE_KEYS
from spectral.tables import FORMATS
lazy import validation
lazy from validation.reporting.results import reserve
lazy from validation.studies.regression.report import MAIN_COLUMNS

_OF_TRAINING = ("init", "steps", "lr", "schedule", "batch_size", "momentum")


@partial(o.with_problem_options, without=(*_OF_TRAINING, "noise"))
def ridge(
    context: Context,
    kernel: Kernel = None,
    sizes: Annotated[
        str | None,
        Option(metavar="N,...", help="Numbers of training points.  [default: 10 to 1000]"),
    ] = None,
    ridge: Annotated[float, Option(help="What is added to the Gram matrix's diagonal.")] = 0.0,
    noise: Annotated[float, Option(help="Standard deviation of label noise.")] = 0.0,
    runs: Annotated[
        int, Option(help="Independent samples to fit. With 0, only the estimate.")
    ] = 20,
    test_points: Annotated[int, Option(help="New points on which each fit is tested.")] = 1000,
    measure_up_to: Annotated[
        int | None, Option(help="The largest size to fit.  [default: what takes a few minutes]")
    ] = None,
    by_degree: Annotated[
        bool, Option("--by-degree", help="Add each degree's error and learnability.")
    ] = False,
    device: o.Device = "auto",
    columns: Annotated[
        str | None, Option(help="Only these, or all.  [default: all, and in CSV the first four]")
    ] = None,
    format: o.Format = "text",
    out: Annotated[Path | None, Option(help="Also save the table and figure here.")] = None,
    image_format: o.ImageFormat = "png",
    overwrite: o.Overwrite = False,
) -> None:
    """Estimate kernel ridge regression against sample size, and hold real fits beside it."""
    require_choice("format", format, FORMATS)
    if kernel is not None:
        o.refuse_with(context, "with --kernel", *ARCHITECTURE_KEYS)
    counts, problem = None if sizes is None else o.integers("sizes", sizes), o.problem_of(context)
    if by_degree:
        problem.domain.require_degrees()
    if "held_out_points" in problem.domain.settings():
        o.refuse_with(context, "with a test set, which is used whole", "test_points")
    if out is None:
        o.refuse_with(context, "without --out", "image_format", "overwrite")
    else:
        reserve("ridge", out, image_format=image_format, overwrite=overwrite)
    result = validation.ridge(
        problem,
        sizes=counts,
        ridge=ridge,
        runs=runs,
        test_points=test_points,
        measure_up_to=measure_up_to,
        seed=context.params["seed"],
    )
    if out is not None:
        result.save(out, image_format=image_format, overwrite=overwrite)
    shown = list(MAIN_COLUMNS if format == "csv" and not columns else result.table.columns)
    rows = {row["size"]: {name: row[name] for name in shown} for row in result.rows or ()}
    for row in result.findings["degrees"] if by_degree else ():
        rows[row["size"]][f"degree_{row['degree']}"] = row["error"]
        rows[row["size"]][f"learnability_{row['degree']}"] = row["learnability"]
    table = replace(Table.of_rows(rows.values(), *result.notes, **result.settings), leading_notes=1)
    o.show(table, format, None if columns == "all" else columns, said=problem.domain.remarks)
    if out is not None:
        print(f"Saved in {out}", file=sys.stderr)
