"""From a model's next-token probabilities to whole translations."""
