"""A file to segments and back, with one module for each format."""
