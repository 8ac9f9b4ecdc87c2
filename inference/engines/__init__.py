"""What runs a model for the Translator: torch or CTranslate2."""
