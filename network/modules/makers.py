"""Fresh modules from a user's maker, each with its own seed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from network.steps.devices import summary
from spectral import InputError

type Maker = Callable[[], nn.Module]
"""Builds a module with new random weights each time that it is called."""

_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seed torch's global generator, which layers draw from, and then put it back as it was."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(int(rng.integers(2**63)))
        yield


def fresh_module(maker: Maker, rng: np.random.Generator) -> nn.Module:
    """Call a maker, with weights that depend only on the generator."""
    if not callable(maker):
        raise InputError(
            "Give a torch module, or a function of no arguments that makes one, "
            f"not {type(maker).__name__}."
        )
    try:
        with seeded(rng):
            module = maker()
    except TypeError as error:
        raise InputError(
            f"A maker of modules is called with no arguments, which raised {summary(error)}"
        ) from error
    if not isinstance(module, nn.Module):
        raise InputError(f"The maker must return a torch module, not {type(module).__name__}.")
    return module


def module_name(module: nn.Module) -> str:
    """Name a module by its class and its size."""
    count = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
    return f"{type(module).__name__} ({count:,} weights)"
