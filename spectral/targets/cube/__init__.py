"""Functions to learn on the cube, where degree k is spanned by products of k coordinates."""
