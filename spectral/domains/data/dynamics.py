"""What training on a data set has in common, whatever the batch."""

from abc import abstractmethod
from collections.abc import Iterator

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.dynamics.base import Dynamics
from spectral.dynamics.modes import Modes
from spectral.dynamics.optimiser import Optimiser
from spectral.dynamics.schedule import Schedule

_FIRST_STRETCH, _GROWTH = 256, 8


class DataDynamics(Dynamics):
    """The error on the data's own points, summed over the outputs."""

    def __init__(self, basis: GramBasis, optimiser: Optimiser) -> None:
        self.basis, self.optimiser = basis, optimiser
        self.swinging_steps = optimiser.swinging_steps

    @property
    def modes(self) -> Modes:
        return self.basis.modes

    @property
    def start(self) -> float:
        return super().start if self.basis.start_kernel else self.basis.data.energy

    def modes_for(self, horizon: float) -> Modes:
        return self.basis.leading_modes(horizon)

    def blocks(self, schedule: Schedule, stop: int) -> Iterator[tuple[int, Array]]:
        """Look ever further ahead, since a search usually ends long before `stop`."""
        first, end = 0, min(_FIRST_STRETCH, stop)
        while first < stop:
            yield from self._stretch(schedule, first, end)
            first, end = end, min(_GROWTH * end, stop)

    @abstractmethod
    def _stretch(self, schedule: Schedule, first: int, end: int) -> Iterator[tuple[int, Array]]:
        """Yield the blocks from step `first` to just before `end`."""
