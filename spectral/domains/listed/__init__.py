"""A list of eigenvalues in place of a kernel: a measured spectrum, or a model of one."""
