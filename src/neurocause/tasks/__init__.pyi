from .regression import Regression as Regression
from .survival import Survival as Survival
