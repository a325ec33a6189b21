"""What theory says about a problem, with no training."""
