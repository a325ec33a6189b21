"""One step of adversarial training in plain PyTorch."""

import math

import torch
from torch.nn.functional import normalize, pad


def autograd_step(weights, network, data, radius, loss, lr, rng):
    bias, readout, centres, labels = map(
        torch.from_numpy, (network.bias, network.readout, data.points, data.labels)
    )
    angle = 2 * math.asin(radius / math.sqrt(3))

    def output(u, weights):
        return torch.relu(pad(u * math.sqrt(3) / 2, (0, 1), value=0.5) @ weights + bias) @ readout

    def move(u, direction, length):
        tangent = normalize(direction - (direction * u).sum(1, keepdim=True) * u)
        u = normalize(u + length * tangent)
        cosine = (u * centres).sum(1, keepdim=True)
        rim = math.cos(angle) * centres + math.sin(angle) * normalize(u - cosine * centres)
        return torch.where(cosine < math.cos(angle), rim, u)

    u = move(centres, torch.from_numpy(rng.standard_normal(centres.shape)), angle)
    worst, most = u, torch.full_like(labels, -math.inf)
    for step in range(4):
        u = u.detach().requires_grad_(step < 3)
        f = output(u, weights.detach())
        harm = -labels * f if loss == "hinge" else (f - labels).abs()
        worst = torch.where((harm > most)[:, None], u.detach(), worst)
        most = torch.maximum(most, harm.detach())
        if step < 3:
            u = move(u.detach(), torch.autograd.grad(harm.sum(), u)[0], 2.5 * angle / 3)
    f = output(worst, weights)
    value = torch.relu(1 - labels * f) if loss == "hinge" else (f - labels).abs()
    size = lr * len(bias) ** (-1 / 3)
    weights.data -= size * torch.autograd.grad(value.mean(), weights)[0]
