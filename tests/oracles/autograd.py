"""The network written the obvious way, with gradients from torch.autograd."""

import math

import torch

ACTIVATIONS = {
    "relu": torch.relu,
    "leaky_relu(0.1)": lambda h: torch.where(h > 0, h, 0.1 * h),
    "abs": torch.abs,
    "erf": torch.erf,
    "gelu": lambda h: h * torch.special.ndtr(h),
    "sin": torch.sin,
    "tanh": torch.tanh,
    "x*sigmoid(x)": torch.nn.functional.silu,
}


def copy_layers(network):
    """Give each layer's (copies, inputs + 1, outputs) matrix as a float64 leaf."""
    layers = range(1, network.architecture.depth + 2)
    return [network.matrix(layer).cpu().double().clone().requires_grad_() for layer in layers]


def pre_activations(architecture, layers, points):
    """List, for each copy, every layer's pre-activations, the readout's last."""
    copies = []
    for copy in range(len(layers[0])):
        hidden, passes = torch.as_tensor(points), []
        for index, layer in enumerate(layers):
            before = architecture.weight_std * hidden @ layer[copy, :-1]
            before = before + architecture.bias_std * layer[copy, -1]
            if architecture.residual and 0 < index < architecture.depth:
                before = passes[-1] + architecture.residual * before
            hidden = ACTIVATIONS[architecture.activation](before) / math.sqrt(before.shape[-1])
            passes.append(before)
        copies.append(passes)
    return copies


def output(architecture, layers, points):
    results = [passes[-1][:, 0] for passes in pre_activations(architecture, layers, points)]
    return results[0] if len(results) == 1 else (results[0] - results[1]) / math.sqrt(2)


def tangent_kernels(architecture, layers, points):
    """Give J·Jᵀ for each layer's Jacobian J, the readout's last."""
    rows = [torch.autograd.grad(output(architecture, layers, x[None])[0], layers) for x in points]
    jacobians = [torch.stack(layer).flatten(1) for layer in zip(*rows, strict=True)]
    return torch.stack([jacobian @ jacobian.T for jacobian in jacobians]).numpy()


def loss(architecture, layers, points, labels):
    return (torch.as_tensor(labels) - output(architecture, layers, points)).square().mean() / 2


def sgd_step(architecture, layers, points, labels, rate):
    trained = layers if architecture.train_readout else layers[:-1]
    gradients = torch.autograd.grad(loss(architecture, layers, points, labels), trained)
    with torch.no_grad():
        for layer, gradient in zip(trained, gradients, strict=True):
            layer -= rate * gradient


def torch_step(architecture, layers, momentum):
    """Give a function that takes one step of torch.optim.SGD, which keeps its own velocity."""
    trained = layers if architecture.train_readout else layers[:-1]
    optimiser = torch.optim.SGD(trained, lr=1, momentum=momentum)

    def step(points, labels, rate):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        loss(architecture, layers, points, labels).backward()
        optimiser.step()

    return step
