"""evaluate.py's parts: the systems, their test sets, significance, tables and the report."""
