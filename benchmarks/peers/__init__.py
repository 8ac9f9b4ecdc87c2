"""JoeyNMT and eole, set to do the same work as this project."""
