"""Tensors to tensors: encoders, decoders, attention, and the models made of them."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so that torch loads only when needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
