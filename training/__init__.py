"""What the loop in train.py calls: the step, its loss and optimizers, and the run's records."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so that torch loads only when needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
