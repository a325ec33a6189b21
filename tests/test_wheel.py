"""The main job runs from a wheel, in a new environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("spectral", "network", "validation", "ntk_spectra")


@pytest.mark.slow
def test_the_wheel_runs_from_a_folder_that_cannot_hold_a_cache(tmp_path):
    def run(*command):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        environment.pop("PYTHONPATH", None)  # It could lead back to the checkout.
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(".*", "results", "build", "*.egg-info"),
    )
    run(sys.executable, "-m", "build", "--outdir", "dist", "source")
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--no-deps", *tmp_path.glob("dist/*.whl"))
    [site] = tmp_path.glob("env/lib/*/site-packages")
    # Dependencies are borrowed, to save installing torch again.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for package in PACKAGES:
        assert (site / package / "py.typed").exists()
        for module in list((site / package).rglob("__init__.py")):
            # Permissions do not stop root, but a file in the folder's place does.
            shutil.rmtree(module.with_name("__pycache__"), ignore_errors=True)
            module.with_name("__pycache__").touch()

    assert run("env/bin/python", "-c", "import network; print(network.__file__)").startswith(
        str(site)
    )
    assert "Verdict" in run("env/bin/ntk-spectra", "reproduce", "demo", "--quick", "--out", "demo")
    assert (tmp_path / "demo" / "figure.png").exists()
    assert list((tmp_path / "cache").rglob("*.nbi")), "Numba falls back on the user's cache."
