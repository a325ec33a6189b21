import csv
import os
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the CUDA card, and run its tests")


def pytest_configure(config):
    # Otherwise tests run on the CPU on every machine, with Triton's kernels in its interpreter.
    if not config.getoption("--gpu"):
        os.environ |= {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not item.config.getoption("--gpu"):
        pytest.skip("needs --gpu")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def many_digits():
    with mpmath.workdps(50):
        yield


@pytest.fixture(scope="session")
def reference():
    def read(name):
        with (Path(__file__).parent / "data" / name).open() as file:
            return list(csv.DictReader(file))

    return read
