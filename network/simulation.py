"""How a problem is simulated: the width, the number of runs, and what is measured when."""

from dataclasses import dataclass

from network.models.initialisation import DTYPES
from spectral import limits
from spectral.dynamics.schedule import Checkpoints
from spectral.errors import require_choice

_FEWEST_TEST_POINTS = 16
_MOST_THREADS = 4096


@dataclass(frozen=True)
class Simulation:
    """Finite networks to train. The result does not depend on `threads` or `checkpoints`.

    Args:
        width: The number of units in each hidden layer.
        runs: How many independent networks to train.
        seed: Decides every run's weights, samples and test points.
        test_points: How many points each run's error is measured on. On data, all are used.
        checkpoints: When to measure, as a count or a list of steps. Step 0 and the last step are
            always included.
        dtype: "float32", "float64", or "auto": float32, unless updates would be too small for it.
        device: "cpu", "cuda", a card such as "cuda:1", or "auto": the current CUDA GPU if the job
            is large enough to gain and a trial step there matches the CPU's, and otherwise the CPU.
        threads: The most CPU threads to use, by default one for each core. Runs train side by
            side, and where they are fewer than the threads, each wide run is split among several.
    """

    width: int = 1000
    runs: int = 20
    seed: int = 0
    test_points: int = 200
    checkpoints: Checkpoints = None
    dtype: str = "auto"
    device: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        ranges = {
            "width": (1, limits.WIDTH),
            "runs": (1, limits.RUNS),
            "seed": (0, limits.SEED),
            "test_points": (_FEWEST_TEST_POINTS, limits.POINTS),
        }
        for name, (low, high) in ranges.items():
            checked = limits.require_integer(name, getattr(self, name), low, high)
            object.__setattr__(self, name, checked)
        if self.threads is not None:
            limits.require_integer("threads", self.threads, 1, _MOST_THREADS)
        require_choice("dtype", self.dtype, ("auto", *DTYPES))
        limits.require_device(self.device)
