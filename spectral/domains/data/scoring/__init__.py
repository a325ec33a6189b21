"""The held-out error and the accuracy of training at infinite width."""
