"""Hugging Face models behind our interfaces. Only this folder imports transformers."""
