import signal
from dataclasses import replace

import numpy as np
import pytest

from network import Simulation
from spectral import Dataset
from validation import Result
from validation.studies.paper import common, figure6


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a tiny study's time."""
    monkeypatch.setattr(Result, "image", lambda self, kind: repr(self.rows).encode())


@pytest.fixture
def tiny_networks(monkeypatch):
    """Make the paper's figures train two narrow networks. Their predictions stay the same."""

    def tiny(**settings):
        return replace(Simulation(**settings), width=48, runs=2)

    for module in (common, figure6):
        monkeypatch.setattr(module, "Simulation", tiny)


@pytest.fixture
def two_classes(rng):
    points = rng.standard_normal((40, 8))
    return Dataset(points, np.sign(points[:, 0]))


@pytest.fixture
def ctrl_c():
    """Let Ctrl-C raise KeyboardInterrupt, even if the tests run as a background job."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
