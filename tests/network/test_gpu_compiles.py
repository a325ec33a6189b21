"""The interpreter accepts more than the compiler does, so compile for an H100 too."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import triton
from triton.backends.compiler import GPUTarget
from network.steps.gpu import kernels

switches = dict(MOVING=True, FIRST=False, ROWS=16, COLUMNS=64, BLOCK=1024)
cases = [(kernels.backward_layer, switches | {"FIRST": True})] + [
    (getattr(kernels, name), switches)
    for name in ("forward_layer", "read_out", "backward_readout", "backward_layer")
]
for kernel, chosen in cases:
    for pointer in ("*fp32", "*fp64"):
        fixed = {name: value for name, value in chosen.items() if name in kernel.arg_names}
        types = kernel.fn.__annotations__
        kinds = {name: "i32" if types[name] is int else pointer for name in kernel.arg_names}
        kinds |= {"stride": "i64"} if "stride" in kinds else {}
        kinds |= dict.fromkeys(fixed, "constexpr")
        source = triton.compiler.ASTSource(kernel, kinds, fixed)
        print(len(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]))
"""


@pytest.mark.slow
def test_kernels_compile_to_machine_code(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    # There are five cases in two precisions, and each must have given real machine code.
    assert [int(size) > 1000 for size in done.stdout.split()] == [True] * 10
