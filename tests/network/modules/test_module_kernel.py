"""A module's tangent kernel is autograd's, and computing it leaves the module alone."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from network import empirical_ntk, trained_layers
from network.modules.function import ModuleFunction
from network.modules.gradients import GradientPlan
from spectral import InputError, limits
from tests.oracles.modules import DIM, ZOO, Custom, fourier_filter, jacobian_kernel, mlp

# Torch warns about its own code when it first makes a dual number.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")

POINTS = torch.randn(11, DIM, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def by_layer(module, points):
    layers, kernels = trained_layers(module), jacobian_kernel(module, points)
    expected = np.zeros((len(layers), len(points), len(points)))
    for name, kernel in kernels.items():
        owners = [layer for layer in layers if not layer or name.startswith(f"{layer}.")]
        expected[layers.index(max(owners, key=len))] += kernel
    return expected


@pytest.mark.parametrize("name", ZOO)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5)])
def test_each_layer_is_the_product_of_its_jacobians(name, dtype, tolerance):
    module, points = ZOO[name]().to(dtype), POINTS.to(dtype)
    expected = by_layer(module, points)
    found = empirical_ntk(module, points)
    assert found.dtype == points.numpy().dtype
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * expected.max())


@pytest.mark.parametrize("name", ["mlp", "convolution", "sequence", "experts"])
@pytest.mark.parametrize("memory", [1, 30_000, 100_000])
def test_the_kernel_does_not_depend_on_the_memory(name, memory):
    module = ZOO[name]().double()
    found = empirical_ntk(module, POINTS, memory=memory)
    np.testing.assert_allclose(found, by_layer(module, POINTS), rtol=0, atol=1e-12)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_points_are_enough(count):
    for name in ("skip", "no points in the product", "time first"):
        module = ZOO[name]().double()
        found = empirical_ntk(module, POINTS[:count])
        np.testing.assert_allclose(found, by_layer(module, POINTS[:count]), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "name",
    [
        "mlp",
        "in place",
        "frozen",
        "tied",
        "zero readout",
        "used twice",
        "tied transpose",
        "by hand",
    ],
)
def test_matrix_products_need_no_jacobian(name):
    function = ModuleFunction(ZOO[name]().double())
    assert GradientPlan(function, POINTS).factored == list(function.weights)


def test_tokens_images_and_one_of_several_outputs():
    tokens = torch.tensor([[0, 1], [1, 1], [4, 2]])
    reader = nn.Sequential(nn.Embedding(5, 3), nn.Flatten(), mlp()).double()
    np.testing.assert_allclose(empirical_ntk(reader, tokens.tolist()), by_layer(reader, tokens))

    images = POINTS.view(-1, 1, 2, 3)
    classifier = nn.Sequential(
        nn.Conv2d(1, 3, 2), nn.Tanh(), nn.Flatten(), nn.Linear(6, 4)
    ).double()
    third = Custom(lambda self, x: self.inner(x)[:, 2], inner=classifier)
    np.testing.assert_allclose(empirical_ntk(classifier, images, output=2), by_layer(third, images))


def test_a_complex_weight_counts_as_two_real_ones():
    module = fourier_filter()
    np.testing.assert_allclose(empirical_ntk(module, POINTS), by_layer(module, POINTS), atol=1e-12)


def test_a_module_that_sorts_is_not_mistaken_on_nearly_sorted_points():
    module, points = ZOO["sorted inside"]().double(), POINTS[POINTS[:, 0].argsort()]
    points[[3, 4]] = points[[4, 3]]
    np.testing.assert_allclose(empirical_ntk(module, points), by_layer(module, points), atol=1e-12)


def test_an_output_that_is_only_rounding_is_not_taken_for_a_fault():
    """Equal units with opposite readout cancel, but not to the last bit."""
    hidden, readout = torch.randn(DIM, 333), torch.randn(333)
    module = Custom(
        lambda s, x: (x @ s.hidden).relu() @ s.readout,
        hidden=torch.cat([hidden, hidden], dim=1),
        readout=torch.cat([readout, -readout]),
    ).double()
    np.testing.assert_allclose(empirical_ntk(module, POINTS), by_layer(module, POINTS), atol=1e-9)


def snapshot(module):
    tensors = [*module.state_dict().values(), *(own.grad for own in module.parameters())]
    return (
        [None if own is None else own.tolist() for own in tensors],
        [(id(own), own.requires_grad) for own in module.parameters()],
        [{name: id(value) for name, value in vars(own).items()} for own in module.modules()],
        [(own.training, len(own._forward_hooks)) for own in module.modules()],
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize("name", ["in place", "hooks", "normalised", "reparametrised", "recurrent"])
@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_the_module_and_the_points_are_left_as_they_were(name, context):
    module, points = ZOO[name]().double(), POINTS.clone()
    module(points.clone()).sum().backward()
    expected, before = by_layer(module, points), snapshot(module)
    with context():
        np.testing.assert_allclose(empirical_ntk(module, points), expected, atol=1e-12)
    assert snapshot(module) == before
    assert torch.equal(points, POINTS)


def _through_a_list():
    module = Custom(lambda self, x: x @ self.hidden[0], weight=torch.ones(DIM))
    module.hidden = [module.weight]
    return module


def _before_mlp(forward):
    return lambda: Custom(lambda self, x: self.inner(forward(x)), inner=mlp())


REFUSED = {
    r"'0' \(Dropout\).*module.eval": lambda: nn.Sequential(nn.Dropout(), mlp()),
    r"statistics of the batch.*module.eval": lambda: nn.Sequential(nn.BatchNorm1d(DIM), mlp()),
    "track_running_stats=True": lambda: nn.Sequential(
        nn.BatchNorm1d(DIM, track_running_stats=False), mlp()
    ).eval(),
    "other outputs each time": _before_mlp(nn.functional.dropout),
    "depends on the other points": _before_mlp(lambda x: x - x.mean(0)),
    "changes its buffer": lambda: nn.Sequential(nn.utils.spectral_norm(nn.Linear(DIM, 9)), mlp(9)),
    "first layer takes 4 coordinates": lambda: mlp(4),
    "Unflatten": lambda: nn.Conv2d(1, 1, 2),
    "3 outputs.*output=0": lambda: nn.Linear(DIM, 3),
    "not tuple": lambda: nn.GRU(DIM, 1),
    "one row for each point": lambda: nn.Sequential(nn.Linear(DIM, 2), nn.Flatten(0)),
    "requires_grad_": lambda: mlp().requires_grad_(False),
    "module.float": lambda: mlp().half(),
    "NaN or infinite": _before_mlp(torch.log),
    "plain list": _through_a_list,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_module_with_no_kernel_is_told_what_to_do(message):
    module = REFUSED[message]()
    before = snapshot(module)
    with pytest.raises(InputError, match=message):
        empirical_ntk(module, POINTS)
    assert snapshot(module) == before


def _centred(x):
    return x - x.mean(0)


def _behind_zeros(forward):
    return lambda: Custom(
        lambda s, x: s.inner(x + s.gate * forward(x)), inner=mlp(), gate=torch.zeros(1)
    )


def _less_its_start():
    inner = nn.Linear(DIM, 1)
    start = deepcopy(inner).requires_grad_(False)
    return Custom(
        lambda s, x: s.inner(_centred(x)) - s.start(_centred(x)), inner=inner, start=start
    )


def _recurrent_along_the_batch():
    return Custom(lambda s, x: s.inner(x.view(-1, 3, 2))[0][:, -1, 0], inner=nn.LSTM(2, 4))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (_behind_zeros(nn.functional.dropout), "other outputs each time"),
        (_behind_zeros(_centred), "depends on the other points"),
        (_less_its_start, "depends on the other points"),
        (_recurrent_along_the_batch, "batch_first=True"),
    ],
)
def test_a_fault_that_the_first_output_hides_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        empirical_ntk(make(), POINTS)


def test_bad_arguments_are_refused():
    for module, points, message in [
        (mlp, POINTS, "must be a torch module"),
        (nn.LazyLinear(1), POINTS, "Call it once"),
        (mlp(), [], "one row each"),
        (mlp(), [[1, 2], [3]], "array of numbers"),
        (mlp(), POINTS / 0, "NaN or infinity"),
    ]:
        with pytest.raises(InputError, match=message):
            empirical_ntk(module, points)
    with limits.memory_ceiling(0), pytest.raises(InputError, match="GB of memory"):
        empirical_ntk(mlp(), POINTS)
