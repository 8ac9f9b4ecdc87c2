"""What passes through a model unchanged: placeholders, names, and a glossary's terms."""
