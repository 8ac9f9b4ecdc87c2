"""The HTTP service behind serve.py: LibreTranslate's API, and a page."""
