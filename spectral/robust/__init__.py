"""Sign polynomials, and the robust interpolant of the paper on adversarial training."""
