"""A user's formula: how it is read, and what can be proved about it."""
