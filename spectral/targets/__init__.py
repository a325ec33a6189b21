"""Functions to learn on the sphere, and their energies by degree."""
