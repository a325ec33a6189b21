"""Kernel ridge regression against sample size: the estimate, beside real fits."""
