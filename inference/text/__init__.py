"""Real text around the model: sentences, markup out and back in, word links and confidence."""
