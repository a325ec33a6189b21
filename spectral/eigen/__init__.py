"""A kernel's eigenvalues: by degree on the sphere, or those of its Gram matrix on data."""
