"""Write files so that a failure or an interruption leaves earlier ones whole."""

import json
import math
import os
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from itertools import count
from pathlib import Path

import numpy as np

from spectral import InputError


def require_room(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Check, before the work starts, that these files can be written and would replace nothing."""
    for path in paths:
        taken = f"{path} already exists. Choose another place"
        if path.is_dir():
            raise InputError(f"{taken}.")
        if path.exists() and not overwrite:
            raise InputError(f"{taken}, or use --overwrite (overwrite=True).")
        existing = next(parent for parent in path.absolute().parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=existing).close()
        except OSError as error:
            raise InputError(f"Cannot write in {existing}: {error.strerror}.") from None


@contextmanager
def _signals_held() -> Iterator[None]:
    """Put off Ctrl-C and a polite kill until the block has ended."""
    caught: list[int] = []
    handlers = {}
    # Python lets only its main thread set a handler, and can restore only handlers of its own.
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not None:
                handlers[number] = signal.signal(number, lambda got, _: caught.append(got))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for got in caught:
            signal.raise_signal(got)


@_signals_held()
def write_files(
    contents: Mapping[Path, bytes], *, overwrite: bool, remove: Iterable[Path] = ()
) -> None:
    """Write every file under a temporary name, and only then move them all into place.

    The files in `remove` go at the same moment.
    """
    require_room(contents, overwrite=overwrite)
    drafts = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
        for path in remove:
            path.unlink(missing_ok=True)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def set_aside(paths: Iterable[Path], folder: Path) -> Path:
    """Copy files into a new `folder`/earlier-N, and name it."""
    shelves = (folder / f"earlier-{number}" for number in count(1))
    shelf = next(shelf for shelf in shelves if not shelf.exists())
    write_files({shelf / path.name: path.read_bytes() for path in paths}, overwrite=False)
    return shelf


def to_json(value: object) -> bytes:
    """Encode records and arrays as strict JSON, in which NaN and infinity become null."""
    return (json.dumps(_plain(value), allow_nan=False, indent=1) + "\n").encode()


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
