from .model import Model as Model
from .model import Prediction as Prediction
from .prevalence import predictive_values as predictive_values
