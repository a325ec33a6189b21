"""Training with a user's own module or optimiser, in the place of the problem's."""
