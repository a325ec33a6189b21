"""Learning curves at finite width, measured on narrow stand-ins and tied to the exact curve."""
