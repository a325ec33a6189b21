"""Modules of many kinds, and their tangent kernels by one backward pass for each point."""

import math

import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from spectral import as_target, multiplicity

DIM = 6


def jacobian_kernel(module, points):
    """Give J·Jᵀ for each trained parameter, by name."""
    named = {name: own for name, own in module.named_parameters() if own.requires_grad}
    rows = [
        torch.autograd.grad(
            module(point[None].clone()).sum(), named.values(), materialize_grads=True
        )
        for point in points
    ]
    jacobians = (torch.stack(own).reshape(len(points), -1) for own in zip(*rows, strict=True))
    return {name: (own @ own.H).real.numpy() for name, own in zip(named, jacobians, strict=True)}


class Custom(nn.Module):
    """A module of some named parts, whose `forward` is a function of itself and the points."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.compute = forward
        for name, part in parts.items():
            setattr(self, name, nn.Parameter(part) if isinstance(part, torch.Tensor) else part)

    def forward(self, points):
        return self.compute(self, points)


def mlp(dim=DIM, width=16, activation=nn.ReLU):
    return nn.Sequential(
        nn.Linear(dim, width),
        activation(),
        nn.Linear(width, width),
        activation(),
        nn.Linear(width, 1),
    )


class PapersNetwork(nn.Module):
    """Xu and Zhu's network: Gaussian weights, no biases, and a fixed readout of signs."""

    def __init__(self, dim, width, depth):
        super().__init__()
        sizes = [dim] + [width] * (depth - 1)
        self.layers = nn.ModuleList(nn.Linear(size, width, bias=False) for size in sizes)
        for layer in self.layers:
            nn.init.normal_(layer.weight)
        self.register_buffer("readout", torch.randn(width).sign())

    def forward(self, points):
        for layer in self.layers:
            points = torch.relu(layer(points)) / math.sqrt(layer.out_features)
        return points @ self.readout


def planted(dim, max_degree):
    """Give a module whose kernel is no function of the cosine, its exact eigenvalues and trace.

    Only the readout is trained, so H(x, x') = Σ_j g_j(x) g_j(x'), and every unit g_j adds its own
    energy to the trace of each degree.
    """
    thresholds, copies = (0, 0.25, 0.5), 16
    units = nn.Linear(dim, 3 * copies).requires_grad_(False)
    units.weight.copy_(F.normalize(torch.randn(3 * copies, dim)))
    units.bias.copy_(-torch.tensor(thresholds).repeat(copies))
    kinds = [as_target(f"relu(x1 - {threshold})", dim=dim) for threshold in thresholds]
    traces = copies * sum(kind.split(max(max_degree, 24)).values for kind in kinds)
    exact = [traces[k] / multiplicity(k, dim=dim) for k in range(max_degree + 1)]
    module = nn.Sequential(units, nn.ReLU(), nn.Linear(3 * copies, 1, bias=False))
    return module, exact, copies * sum(kind.energy for kind in kinds)


def _frozen():
    module = mlp()
    module[0].weight.requires_grad_(False)
    module[2].requires_grad_(False)
    module[4].bias.requires_grad_(False)
    return module


def _tied():
    module = nn.Sequential(nn.Linear(DIM, DIM), nn.Tanh(), mlp(width=DIM))
    module[2][2].weight = module[0].weight
    return module


def _zero_readout():
    module = mlp()
    nn.init.zeros_(module[4].weight)
    return module


def _hooked():
    module = mlp()
    module[0].register_forward_hook(lambda layer, inputs, outputs: outputs * 3)
    module[2].register_forward_pre_hook(lambda layer, inputs: inputs[0] + 1)
    return module


def _normalised():
    norms = nn.BatchNorm1d(16), nn.LayerNorm(16), nn.GroupNorm(2, 16), nn.RMSNorm(16)
    module = nn.Sequential(nn.Linear(DIM, 16), *norms, nn.Dropout(), mlp(16))
    module(torch.randn(20, DIM))  # Gives the batch normalisation its statistics.
    return module.eval()


def _reparametrised():
    module = mlp()
    nn.utils.parametrizations.weight_norm(module[0])
    nn.utils.spectral_norm(module[2])
    return module.eval()


def _skip_in_place(self, x):
    hidden = self.a(x)
    hidden += self.b(hidden.tanh())
    return self.c(hidden).squeeze()


def _experts(self, x):
    chosen, outputs = x[:, 0] > 0, x.new_zeros(len(x), 1)
    outputs[chosen], outputs[~chosen] = self.a(x[chosen]), self.b(x[~chosen])
    return outputs


def _sorted_inside(self, x):
    order = x[:, 0].argsort(stable=True)
    return self.b(self.a(x[order]).tanh())[order.argsort()]


def _smooth(self, x):
    return self.c(self.b(self.a(x).tanh()).tanh())


def _slope_by_autograd(self, x):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(_smooth(self, x).sum(), x, create_graph=True)[0][:, 0]


def _slope_by_transform(self, x):
    return torch.func.grad(lambda own: _smooth(self, own).sum())(x)[:, 0]


def _slope_by_dual_numbers(self, x):
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        return forward_ad.unpack_dual(_smooth(self, dual)).tangent


def fourier_filter():
    """A module with complex weights and a complex buffer, in float64."""
    module = Custom(
        lambda s, x: s.out((torch.fft.fft(x) * s.gains * s.phases @ s.mixing).real.tanh()),
        gains=torch.randn(DIM, dtype=torch.cdouble),
        mixing=torch.randn(DIM, 4, dtype=torch.cdouble) / 5,
        out=nn.Linear(4, 1).double(),
    )
    module.register_buffer("phases", torch.exp(1j * torch.arange(DIM).double()))
    return module


def _with_lines(forward, *sizes):
    lines = {name: nn.Linear(*size) for name, size in zip("abc", sizes, strict=False)}
    return lambda: Custom(forward, **lines)


def _on_sequences(layer, forward):
    return lambda: Custom(
        lambda self, x: self.out(forward(self.layer, x.view(-1, 3, 2)).mean(1)),
        layer=layer(),
        out=nn.Linear(2, 1),
    )


_SQUARE = (DIM, 16), (16, 16), (16, 1)
_TOKENWISE = (2, 40), (40, 40), (40, 1)

ZOO = {
    "mlp": mlp,
    "in place": lambda: nn.Sequential(nn.ELU(inplace=True), mlp(activation=lambda: nn.SiLU(True))),
    "frozen": _frozen,
    "tied": _tied,
    "zero readout": _zero_readout,
    "hooks": _hooked,
    "normalised": _normalised,
    "reparametrised": _reparametrised,
    "paper": lambda: PapersNetwork(DIM, 16, 3),
    "convolution": lambda: nn.Sequential(
        nn.Unflatten(1, (1, 2, 3)),
        nn.Conv2d(1, 4, 2, padding=1),
        nn.PReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(8, 1),
    ),
    "skip": _with_lines(_skip_in_place, *_SQUARE),
    "used twice": _with_lines(lambda s, x: s.c(s.b(s.b(s.a(x)).tanh()).tanh()), *_SQUARE),
    "unused layer": _with_lines(lambda s, x: s.c(s.a(x).tanh()), *_SQUARE),
    "weight used outside": _with_lines(
        lambda s, x: s.c(s.b(s.a(x)).tanh()) * s.b.weight.norm(), *_SQUARE
    ),
    "tied transpose": _with_lines(
        lambda s, x: s.b(F.linear(s.a(x).tanh(), s.a.weight.T).tanh()), (DIM, 16), (DIM, 1)
    ),
    "sequence": _with_lines(
        lambda s, x: s.c(s.b(s.a(x.view(-1, 3, 2)).relu_()).tanh()).mean(1), *_TOKENWISE
    ),
    "time first": _with_lines(
        lambda s, x: s.c(s.b(s.a(x.view(-1, 3, 2).transpose(0, 1))).tanh()).mean(0), *_TOKENWISE
    ),
    "no points in the product": _with_lines(
        lambda s, x: s.b((x[:, :5] @ s.a(torch.eye(5).to(x))).tanh()), (5, 8), (8, 1)
    ),
    "experts": _with_lines(_experts, (DIM, 1), (DIM, 1)),
    "sorted inside": _with_lines(_sorted_inside, (DIM, 16), (16, 1)),
    "slope by autograd": _with_lines(_slope_by_autograd, *_SQUARE),
    "slope by transform": _with_lines(_slope_by_transform, *_SQUARE),
    "slope by dual numbers": _with_lines(_slope_by_dual_numbers, *_SQUARE),
    "checkpointed": _with_lines(
        lambda s, x: checkpoint(_smooth, s, x, use_reentrant=False), *_SQUARE
    ),
    "by hand": lambda: Custom(
        lambda s, x: F.linear((x @ s.a / 3).relu(), 0.5 * s.b, s.c / 7).tanh() @ (s.d * 2),
        a=torch.randn(DIM, 16),
        b=torch.randn(9, 16),
        c=torch.randn(9),
        d=torch.randn(9),
    ),
    "scaled, then changed": lambda: Custom(
        lambda s, x: (x @ (s.a * 2).tanh_()).sum(1), a=torch.randn(DIM, 3)
    ),
    "recurrent": _on_sequences(lambda: nn.LSTM(2, 2, batch_first=True), lambda f, x: f(x)[0]),
    "attention": _on_sequences(
        lambda: nn.TransformerEncoderLayer(2, 1, 32, batch_first=True, norm_first=True).eval(),
        lambda f, x: f(x),
    ),
}
"""Makers of modules that take points of DIM coordinates."""
