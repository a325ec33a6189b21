"""The second moments of mini-batch training on data, and its stable step."""
