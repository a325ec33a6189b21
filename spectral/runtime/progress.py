"""The progress bar that all long work shows."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

lazy from tqdm import tqdm

_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 900.0
"""Seconds between two lines of progress in a log."""
_MANY_STEPS = 100


silenced: ContextVar[bool] = ContextVar("silenced", default=False)
"""Whether a caller asked for no progress. The threads of a `cancellable_pool` inherit this."""


def obeys_progress[**Arguments, Answer](
    function: Callable[Arguments, Answer],
) -> Callable[Arguments, Answer]:
    """Make a function's keyword `progress=False` silence every bar in the work that it calls."""

    @wraps(function)
    def obeying(*args: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
        token = silenced.set(silenced.get() or not keywords.get("progress", True))
        try:
            return function(*args, **keywords)
        finally:
            silenced.reset(token)

    return obeying


class _SparseLog:
    """Turn a bar's redraws into whole lines on standard error, at intervals that double."""

    def __init__(self) -> None:
        self._due, self._pause = 0.0, _FIRST_PAUSE

    def write(self, text: str) -> None:
        if text.strip() and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            print(text.strip(), file=sys.stderr, flush=True)


_log = _SparseLog()
"""All bars share one log, so that a job of many short stages also writes few lines."""


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool, **options: Any) -> tqdm:
    """Give a bar that appears only after a second, and leaves no line behind.

    Where standard error is neither a terminal nor a notebook, it writes a few plain lines.

    Args:
        items: What to iterate over. Leave it out to call the bar's `update` instead.
        shown: Whether to show anything. A caller's `progress=False` overrules it.
        **options: Further options of `tqdm`, such as `desc` and `total`.

    Returns:
        The bar.
    """
    shown = shown and not silenced.get()
    if shown and not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        options |= {"file": _log, "position": 0, "ascii": True}
    return _bar_class()(items, delay=1, leave=False, disable=not shown, **options)


@cache
def _bar_class() -> type[tqdm]:
    class Bar(tqdm):
        @property
        def format_dict(self) -> dict[str, Any]:
            """Give no time estimate from the first of many steps, which includes compiling."""
            shown: dict[str, Any] = super().format_dict
            if self.n == 1 and (self.total or 0) > _MANY_STEPS:
                shown |= {"rate": None, "initial": 1}
            return shown

    # tqdm's own lock is a semaphore between processes, which Ctrl-C would leak.
    Bar.set_lock(threading.RLock())
    return Bar
