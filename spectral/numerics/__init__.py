"""Number systems, quadrature rules, and the polynomials and points of the sphere."""
