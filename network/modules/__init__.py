"""A user's own `torch.nn.Module`: its tangent kernel, its spectrum and its training."""
