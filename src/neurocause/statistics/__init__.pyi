from .regression import softmax_regression as softmax_regression
from .scaling import Scaling as Scaling
