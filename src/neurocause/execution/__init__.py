"""Where and how work is done: the cache, workers, clusters and output folders."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
