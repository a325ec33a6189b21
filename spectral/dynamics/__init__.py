"""What training does to the error at infinite width, mode by mode."""
