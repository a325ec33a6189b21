"""The interpreter accepts more than the compiler does, so compile for an H100 too."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import triton
from triton.backends.compiler import GPUTarget
from network.steps import gpu_kernels as gpu

sizes = dict(COUNT=1001, WIDTH=1000, PITCH=1008, STRIDE=3033072, COPIES=2, BLOCK=1024)
sizes |= dict(TRAIN=True, FIRST=False, MOVING=True, SKIP=True)
kernels = gpu.forward_layer, gpu.read_out, gpu.backward_layer
for kernel, tile in zip(kernels, (gpu.FORWARD_TILE, {}, gpu.BACKWARD_TILE)):
    for pointer in ("*fp32", "*fp64"):
        fixed = {name: value for name, value in (sizes | tile).items() if name in kernel.arg_names}
        kinds = {name: "i32" if name == "step" else pointer for name in kernel.arg_names}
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
    # There are three kernels in two precisions, and each must have given real machine code.
    assert [int(size) > 1000 for size in done.stdout.split()] == [True] * 6
