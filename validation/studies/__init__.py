"""Ready-made experiments, the source papers' among them."""
