"""Independent ways to compute the eigenvalues β_k = E[h(t) P_k(t)]."""
