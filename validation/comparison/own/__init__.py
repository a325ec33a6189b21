"""Runs of a user's own module or optimiser, against whatever theory applies to them."""
