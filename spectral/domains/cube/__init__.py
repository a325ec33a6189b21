"""The uniform cube {±1/√dim}^dim."""
