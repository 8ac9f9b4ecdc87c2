"""From flags to a Config: parsing, resolving, and what a parent or a resumed run fixes."""
