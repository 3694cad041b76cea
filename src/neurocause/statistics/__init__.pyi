from .components import network_based_statistic as network_based_statistic
from .design import Design as Design
from .graphs import graph_measures as graph_measures
from .permutation import PermutationResult as PermutationResult
from .permutation import joint_permutation_test as joint_permutation_test
from .permutation import permutation_test as permutation_test
from .regression import softmax_regression as softmax_regression
from .scaling import Scaling as Scaling
