"""A record as text. Each sentence names its source column, so leaving a column out removes its text too."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
