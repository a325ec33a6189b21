"""Where points come from. Each domain samples them, and supplies its own dynamics."""
