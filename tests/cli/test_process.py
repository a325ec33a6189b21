"""The command as a process: Ctrl-C, encodings, logs and Numba's cache."""

import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from spectral.runtime import progress

ROOT = Path(__file__).parents[2]
# sum() over a range is one call into C that Python cannot interrupt, as LAPACK's calls are.
STUCK = """
from ntk_spectra import commands, main
from spectral.runtime.progress import progress_bar
def stuck(*_, **__):
    with progress_bar(total=2, shown=True):
        print("working", flush=True)
        sum(range(10**15))
commands.app = stuck
main.main([])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process.")
def test_ctrl_c_ends_a_call_that_python_cannot_interrupt():
    process = subprocess.Popen(
        [sys.executable, "-c", STUCK],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert process.stdout.readline() == b"working\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == (b"", b"")
        assert process.returncode == -signal.SIGINT
    finally:
        process.kill()


def test_output_in_an_encoding_without_square_roots():
    script = "from ntk_spectra import commands, main\ncommands.run = print\nmain.main('\\u221a')"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert printed.decode().strip() == "√"


def test_the_first_of_many_steps_gives_no_time_estimate():
    with progress.progress_bar(total=10**6, shown=True) as bar:
        bar.update()
        assert "<?" in str(bar)
        bar.update()
        assert "<?" not in str(bar)


def test_a_log_gets_a_few_whole_lines(capsys, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(progress, "_log", progress._SparseLog())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with progress.progress_bar(total=600, desc="Work", shown=True) as bar:
        for second in range(600):
            clock.monotonic = partial(float, second)
            bar.refresh()
    written = capsys.readouterr().err
    # Pauses of 5, 10, 20, ... seconds give lines at 0, 5, 15, 35, 75, 155 and 315.
    assert [line[:5] for line in written.split("\n")] == ["Work:"] * 7 + [""]
    assert "\r" not in written


@pytest.mark.slow
def test_numba_notices_a_change_in_a_file_that_is_only_called(tmp_path):
    for name in ("spectral/runtime/sources.py", "network/compilation.py", "spectral/arrays.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        for package in (tmp_path / name).parents[:2]:
            (package / "__init__.py").touch()
        shutil.copy(ROOT / name, tmp_path / name)
    header = "from network.compilation import compiled\n"
    (tmp_path / "network/outer.py").write_text(
        header + "from network.inner import inner\nprint(compiled(lambda: inner())())"
    )
    for answer in ("1", "22"):
        (tmp_path / "network/inner.py").write_text(header + f"inner = compiled(lambda: {answer})")
        command = [sys.executable, "-m", "network.outer"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == answer
    assert list(tmp_path.glob("network/__pycache__/outer*.nbi"))
