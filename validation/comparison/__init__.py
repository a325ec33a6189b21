"""Real runs against a prediction: the evidence, the verdict, and its report."""
