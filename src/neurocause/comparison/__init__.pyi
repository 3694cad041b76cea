from .result import Comparison as Comparison
