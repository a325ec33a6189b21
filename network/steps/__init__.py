"""The back ends that advance the weights."""
