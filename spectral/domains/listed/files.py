"""Read a list of eigenvalues from a file."""

import io
from pathlib import Path
from typing import Any

from spectral.data.text_files import read_text
from spectral.domains.listed.spectrum import ListedSpectrum
from spectral.errors import InputError, require_choice

_ARGUMENTS = {
    "eigenvalue": "eigenvalues",
    "multiplicity": "multiplicities",
    "energy": "energies",
    "stderr": "errors",
}
_UNUSED = ("degree", "position", "error", "trace_share", "first_position", "last_position")
"""The other columns of this package's own tables. Any further one may be a misspelling."""


def load_spectrum(path: str | Path, **options: Any) -> ListedSpectrum:
    """Read a CSV file with the column eigenvalue, and perhaps multiplicity, energy and stderr.

    Args:
        path: The file. A table of `spectrum` or of a `ListedSpectrum` will do.
        **options: The other arguments of `ListedSpectrum`, such as `dim`, `trace` or `complete`.

    Returns:
        The list, named after the file.
    """
    import pandas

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
        require_choice("column", name, [*_ARGUMENTS, *_UNUSED])
    if "degree" in frame and frame["degree"].tolist() != list(map(str, range(len(frame)))):
        raise InputError(f"The degrees in {path} must be 0, 1, 2, ..., with none left out.")
    columns = {own: frame[name].tolist() for name, own in _ARGUMENTS.items() if name in frame}
    options.setdefault("name", f"spectrum in {Path(path).name}")
    return ListedSpectrum(**columns, **options)
