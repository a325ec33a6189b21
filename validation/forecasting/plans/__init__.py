"""Plans for a real width, read off forecasts."""
