"""A grid of comparisons that can be resumed, on one machine or many."""
