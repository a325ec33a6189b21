"""The `ntk-spectra` command: it prepares the process, and only then imports anything slow."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits with status 2, and a failure of the machine with 1."""
    for stream in (sys.stdout, sys.stderr):
        # Windows gives redirected output an encoding that has no "√".
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with _ended_by_ctrl_c():
        from ntk_spectra import commands

        commands.run(arguments)


@contextmanager
def _ended_by_ctrl_c() -> Iterator[None]:
    """Let the system end the process, since Python would wait for LAPACK, FLINT or Numba.

    There is nothing to tidy up: the code that writes files holds the signal off meanwhile.
    """
    # A background job must go on ignoring the signal, and a container's first process would
    # never receive it without a handler.
    ordinary = signal.getsignal(signal.SIGINT) is signal.default_int_handler and os.getpid() != 1
    if not ordinary or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
