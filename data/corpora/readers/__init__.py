"""A user's files to raw pairs, with a module for each format."""
