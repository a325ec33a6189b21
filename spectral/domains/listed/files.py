"""Read a list of eigenvalues from a file."""

import io
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy import pandas

from spectral.arrays import Array
from spectral.data.text_files import read_text
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.errors import InputError, require_choice

_ARGUMENTS = {
    "eigenvalue": "eigenvalues",
    "multiplicity": "multiplicities",
    "energy": "energies",
    "stderr": "errors",
}
_OTHERS = ("degree", "position", "error", "trace_share", "first_position", "last_position", "area")
"""The other columns of this package's own tables. Any further one may be a misspelling."""
_TRACE_TOLERANCE = 0.01
"""A trace that was typed with three digits is this close to the file's."""


def load_spectrum(path: str | Path, **options: Any) -> ListedSpectrum:
    """Read a CSV file with the column eigenvalue, and perhaps multiplicity, energy and stderr.

    Args:
        path: The file. A table of `spectrum` or of a `ListedSpectrum` will do. One in the surface
            measure is divided by its column `area`.
        **options: The other arguments of `ListedSpectrum`, such as `dim`, `trace` or `complete`.

    Returns:
        The list, named after the file.
    """
    try:
        text = read_text(Path(path))
        frame = pandas.read_csv(
            io.StringIO(text), dtype=str, skipinitialspace=True, index_col=False
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not a CSV table: {error}") from None
    if "eigenvalue" not in frame:
        raise InputError(f"{path} needs a header with the column eigenvalue.")
    for name in frame:
        require_choice("column", name, [*_ARGUMENTS, *_OTHERS])
    if "degree" in frame and frame["degree"].tolist() != list(map(str, range(len(frame)))):
        raise InputError(f"The degrees in {path} must be 0, 1, 2, ..., with none left out.")
    if "position" in frame and options.get("dim") is not None:
        raise InputError(
            f"The rows of {path} are positions and not degrees, so they go with no dim or target."
        )
    columns = {own: frame[name].tolist() for name, own in _ARGUMENTS.items() if name in frame}
    if "area" in frame:
        for name in columns.keys() & {"eigenvalues", "errors"}:
            columns[name] = _over_area(columns[name], frame["area"].tolist(), path)
    options.setdefault("name", f"spectrum in {Path(path).name}")
    listed = ListedSpectrum(**columns, **options)
    if "trace_share" in frame and not listed.complete:
        shares = pandas.to_numeric(frame["trace_share"], errors="coerce").fillna(0).to_numpy()
        _require_own_trace(listed, shares, path)
    return listed


def _over_area(values: list[str], areas: list[str], path: str | Path) -> list[Decimal]:
    """Divide in decimals, since the area of a sphere of high dimension is below float64's range."""
    try:
        return [Decimal(value) / Decimal(area) for value, area in zip(values, areas, strict=True)]
    except ArithmeticError:
        raise InputError(f"In {path}, eigenvalues must be numbers, and areas above 0.") from None


def _require_own_trace(listed: ListedSpectrum, shares: Array, path: str | Path) -> None:
    """Refuse a trace that contradicts the file's shares of it, as one in another measure does."""
    row = int(shares.argmax())
    if shares[row] <= 0:
        return
    own = listed.traces[row] / shares[row]
    if abs(own - listed.trace) > _TRACE_TOLERANCE * own + listed.trace_error:
        raise InputError(
            f"By its column trace_share, {path} has the trace {own:.6g}, and not {listed.trace:g}. "
            "If it was written with --measure surface, write it again without."
        )
