"""One flat form for every tree ensemble, and its traversal."""

import lazy_loader

# What plugins may import is listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
