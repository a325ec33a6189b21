"""Results as data, how they are drawn, and how they are saved."""
