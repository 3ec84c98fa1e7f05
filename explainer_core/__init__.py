"""Explain a table or a fitted model: tidy tables, Altair charts and one offline report."""

import lazy_loader

# The public names are listed in __init__.pyi, and imported on first use to keep start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
