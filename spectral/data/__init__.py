"""The user's own points, and the files that they are read from."""
