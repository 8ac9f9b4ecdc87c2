"""Speed tricks that the plain step can do without."""
