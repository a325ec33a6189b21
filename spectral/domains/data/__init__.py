"""A finite data set."""
