"""Formulas, design matrices and families, for models that are linear in their coefficients."""

import lazy_loader

# What plugins may import is listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
