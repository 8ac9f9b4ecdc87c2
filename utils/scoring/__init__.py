"""Metrics, comparisons of systems, and their tables and report."""
