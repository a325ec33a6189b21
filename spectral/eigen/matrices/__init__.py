"""Kernel matrices on data: their entries, products with them, and their Krylov spaces."""
