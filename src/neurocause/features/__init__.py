"""A predictor's inputs: data sets, and how each kind of input is extracted and transformed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
