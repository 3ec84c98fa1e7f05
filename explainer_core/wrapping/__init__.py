"""`ex.wrap`, and what the plugins that wrap the estimators of a library build on."""

import lazy_loader

# What plugins may import is listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
