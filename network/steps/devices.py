"""Find the GPU to train on, and say what room it has."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import torch

from spectral import InputError

_cudnn_switch = threading.RLock()


class UnusableGpuError(InputError):
    """The GPU is missing, fails, or has no room for one run."""


def on_gpu_if_usable[Ready](device: str, start: Callable[[], Ready], verb: str) -> Ready | None:
    """Give what `start` prepares on a GPU, or None where `device` means the CPU.

    "auto" says why it passes over a card, and a card that was asked for by name is an error.
    """
    if device == "cpu":
        return None
    try:
        return start()
    except UnusableGpuError as error:
        reason = str(error)
    except (RuntimeError, ImportError) as error:
        reason = f"Starting the GPU failed with {summary(error)}"
    if device != "auto":
        raise InputError(f"Cannot {verb} on {device}. {reason} Use the device cpu instead.")
    if torch.cuda.is_available():
        _say_once(f"The CPU will {verb} instead of the GPU. {reason}")
    return None


@cache
def _say_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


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


@contextmanager
def without_cudnn(device: torch.device) -> Iterator[None]:
    """Use torch's own convolutions and recurrent layers on a card.

    By default cuDNN rounds float32 to three digits, and it cannot differentiate a recurrent layer
    in eval mode. The switch is global, so threads take turns.
    """
    if device.type != "cuda":
        yield
        return
    with _cudnn_switch:
        was_enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
        try:
            yield
        finally:
            torch.backends.cudnn.enabled = was_enabled


def summary(error: BaseException) -> str:
    """Give an error's class and first line, as the end of a sentence."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.rstrip('.')}."
