"""Find the GPU to train on, and say what room it has."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from spectral import InputError
from spectral.errors import unknown


class UnusableGpuError(InputError):
    """The GPU is missing, fails, or has no room for one run."""


def require_device(device: object) -> None:
    """Refuse anything but "auto", "cpu", "cuda", or a numbered card such as "cuda:1"."""
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise unknown("device", device, ("auto", "cpu", "cuda", "cuda:0", "cuda:1"))


def chosen_card(device: str) -> str:
    """Name the card by its number, because each new thread would start on card 0."""
    if not torch.cuda.is_available():
        raise UnusableGpuError("PyTorch finds no GPU.")
    number = int(device.partition(":")[2] or torch.cuda.current_device())
    if number >= (count := torch.cuda.device_count()):
        raise UnusableGpuError(f"PyTorch finds {count} GPUs, numbered from 0.")
    return f"cuda:{number}"


def free_memory(card: str) -> int:
    """Count the card's free bytes, with those that torch keeps from earlier jobs for reuse."""
    cached = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return torch.cuda.mem_get_info(card)[0] + cached


@contextmanager
def working_on(device: str) -> Iterator[None]:
    """Make a card this thread's own, since Triton launches its kernels on the current one."""
    if device == "cpu":
        yield
        return
    with torch.cuda.device(device):
        yield


def summary(error: BaseException) -> str:
    """Give an error's class and first line, as the end of a sentence."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}."
