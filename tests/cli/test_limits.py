"""Input past each limit is refused in a process that has little memory and processor time."""

import os
import resource
import shlex
import subprocess
import sys

import numpy as np
import pytest


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a memory cap.")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eigenvalues --dim 1000000000", "100,000"),
        ("eigenvalues --max-degree 1000000000", "20,000"),
        ("eigenvalues --depth 1000000000", "1,000"),
        ("eigenvalues --digits 1000000000", "1,000"),
        ("eigenvalues --dim 10000 --max-degree 20000 --digits 500", "work limit"),
        ("eigenvalues --kernel ((t^9999)^9999)^t^9^9", "exponent"),
        ("eigenvalues --data many.npy --top 100000", "GB of memory"),
        pytest.param("target " + "x1+" * 40_000 + "1", "100,000 characters", id="long"),
        pytest.param("target " + "(" * 5000 + "x1", "100 levels", id="nested"),
        pytest.param(
            "target --dim 99 " + "*".join(f"x{i}^2" for i in range(1, 41)), "terms", id="split"
        ),
        ("target quadratic --dim 100000", "GB of memory"),
        ("ridge --target x1 --sizes 10000000000000000", "1,000,000,000,000,000"),
        ("predict --target x1 --steps 1000000000000", "100,000,000"),
        ("predict --target x1 --checkpoints 1000000000", "10,000"),
        ("validate --target x1 --width 30000 --device cpu --out out", "GB of memory"),
        ("validate --target x1 --batch-size 1000000 --device cpu --out out", "GB of memory"),
    ],
)
@pytest.mark.slow
def test_refusal(line, cause, tmp_path):
    np.save(tmp_path / "many.npy", np.ones((100_000, 2)))
    done = subprocess.run(
        [sys.executable, "-m", "ntk_spectra", *shlex.split(line)],
        cwd=tmp_path,
        preexec_fn=cap,
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr
