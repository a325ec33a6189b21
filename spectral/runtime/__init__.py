"""What a long computation needs from the process: limits, progress and cancellation."""
