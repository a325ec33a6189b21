"""Show that a computation of unknown length is alive, without slowing a short one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

lazy from tqdm import tqdm

from spectral.runtime.progress import progress_bar

_QUIET_SECONDS = 2.0
"""Work that ends sooner shows nothing, and does not import tqdm."""


class _Heartbeat:
    def __init__(self, title: str) -> None:
        self.title, self.stage = title, ""
        self.due = time.monotonic() + _QUIET_SECONDS
        self.bar: tqdm | None = None

    def beat(self, stage: str | None) -> None:
        self.stage = stage or self.stage
        if time.monotonic() < self.due:
            return
        if self.bar is None:
            self.bar = progress_bar(shown=True, bar_format="{desc} [{elapsed}]", miniters=1)
        self.bar.set_description_str(f"{self.title}: {self.stage}", refresh=False)
        self.bar.update()


_current: ContextVar[_Heartbeat | None] = ContextVar("heartbeat", default=None)


@contextmanager
def heartbeat(title: str, *, shown: bool) -> Iterator[None]:
    """Show the title, the stage and the time on standard error whenever the block calls `beat`."""
    state = _Heartbeat(title)
    token = _current.set(state if shown else None)
    try:
        yield
    finally:
        _current.reset(token)
        if state.bar is not None:
            state.bar.close()


def beat(stage: str | None = None) -> None:
    """Note that work goes on, perhaps in a new stage. Outside `heartbeat` this does nothing."""
    if state := _current.get():
        state.beat(stage)
