"""The uniform sphere."""
