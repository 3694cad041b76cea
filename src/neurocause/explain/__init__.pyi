from .connections import corrected_p_values as corrected_p_values
from .maps import importance_map as importance_map
from .result import Explanation as Explanation
