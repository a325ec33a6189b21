import pytest
import torch


@pytest.fixture(autouse=True)
def fixed_weights():
    """Seed the generator that torch's layers draw their weights from."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield
