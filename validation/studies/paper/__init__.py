"""The experiments of Xu and Zhu, with their settings."""
