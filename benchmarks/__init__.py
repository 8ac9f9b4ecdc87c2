"""Speed and memory. Each module's first lines say how to run it."""
