"""Record steps once as a CUDA graph, and replay them on new samples.

A step is dozens of small kernels, and Python takes longer to queue each than the card takes to
run it. A graph queues them all in one call.
"""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from spectral.runtime.cancellation import stop_if_cancelled

_STEPS_IN_GRAPH = 16

_recording = threading.Lock()
"""CUDA records one graph at a time."""


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    samples: list[Tensor]
    """Where the graph reads its samples."""


class Replay:
    """Keeps one model's graphs: one for a single step, and one for several."""

    def __init__(self) -> None:
        self._recordings: dict[int, _Recording] = {}
        self._is_warm = False

    def run(self, take_steps: Callable[..., None], *samples: Tensor) -> None:
        """Do as `take_steps(*samples)` does.

        Args:
            take_steps: Always the same function. It may not wait for the card, and all that
                differs from step to step must reach it through the samples.
            samples: Tensors with a row for each step.
        """
        if not samples[0].is_cuda:
            take_steps(*samples)
            return
        done, steps = 0, len(samples[0])
        while done < steps:
            stop_if_cancelled()
            length = _STEPS_IN_GRAPH if self._is_warm and steps - done >= _STEPS_IN_GRAPH else 1
            parts = [own[done : done + length] for own in samples]
            if self._is_warm:
                self._replay(take_steps, parts)
            else:
                # The first step compiles kernels and starts libraries, which no graph can hold.
                take_steps(*parts)
                self._is_warm = True
            done += length

    def close(self) -> None:
        """Free the graphs. Done later, that could free working memory which newer ones share."""
        self._recordings.clear()

    def _replay(self, take_steps: Callable[..., None], samples: list[Tensor]) -> None:
        length = len(samples[0])
        if length not in self._recordings:
            self._recordings[length] = self._record(take_steps, samples)
        recording = self._recordings[length]
        for place, own in zip(recording.samples, samples, strict=True):
            place.copy_(own)
        recording.graph.replay()

    def _record(self, take_steps: Callable[..., None], samples: list[Tensor]) -> _Recording:
        graph, places = torch.cuda.CUDAGraph(), [own.clone() for own in samples]
        # The graphs never run at once, so they share their working memory.
        pool = next((other.graph.pool() for other in self._recordings.values()), None)
        stream = _stream(samples[0].device, 0)
        with _recording, _no_collection(), torch.cuda.graph(graph, pool, stream, "thread_local"):
            take_steps(*places)
        return _Recording(graph, places)


def side_by_side(jobs: Sequence[Callable[[], None]], device: torch.device) -> None:
    """Queue independent jobs, so that a graph runs each in the gaps between the others' kernels."""
    if device.type != "cuda" or not torch.cuda.is_current_stream_capturing():
        for job in jobs:
            job()
        return
    main = torch.cuda.current_stream()
    streams = [_stream(device, number) for number in range(1, len(jobs) + 1)]
    for stream in streams:
        stream.wait_stream(main)
    for job, stream in zip(jobs, streams, strict=True):
        with torch.cuda.stream(stream):
            job()
        main.wait_stream(stream)


@cache
def _stream(device: torch.device, number: int) -> torch.cuda.Stream:
    """Use the same streams for all recordings, since cuBLAS sets memory aside for each."""
    return torch.cuda.Stream(device)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Hold off the garbage collector, since freeing an old graph would spoil a recording."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
