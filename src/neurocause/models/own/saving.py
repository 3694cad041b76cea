"""Users' fitted estimators as bytes, through skops: no pickle, and only types that are listed are rebuilt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn

from neurocause.encoding import UnreadableError
from neurocause.errors import InputError, some
from neurocause.models.own.parts import is_from_scikit_learn, parameters, parts

_TREE_PREDICTOR = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# Beyond skops' own list, which has scikit-learn's estimators and NumPy's arrays. None of these reads a file or runs
# what it is given. skops distrusts the two kinds of tree for their unchecked indices, which `_check_trees` checks.
_TRUSTED = [
    "sklearn.tree._tree.Tree",
    _TREE_PREDICTOR,
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
]
# These predict from training rows, or keep a value for each.
_HOLDING_ROWS = {
    *("KNeighborsClassifier", "RadiusNeighborsClassifier", "KNeighborsTransformer", "RadiusNeighborsTransformer"),
    *("KNeighborsRegressor", "KNNImputer", "SVC", "NuSVC", "SVR", "NuSVR", "GaussianProcessClassifier"),
    *("LabelPropagation", "LabelSpreading", "KernelPCA", "Nystroem", "Isomap", "LocallyLinearEmbedding"),
    *("PLSRegression", "PLSCanonical", "CCA", "QuantileTransformer"),
    *("RadiusNeighborsRegressor", "KernelRidge", "GaussianProcessRegressor", "RANSACRegressor", "HuberRegressor"),
}
_OF_A_SEARCH = ("cv", "scoring", "refit", "param_grid", "param_distributions")  # not kept after the fit


@dataclass(frozen=True)
class SavedEstimators:
    """A skops file's `content`, and the version of scikit-learn that fitted what is in it."""

    content: bytes
    scikit_learn: str

    @classmethod
    def of(cls, fitted: list[Any]) -> "SavedEstimators":
        """Refuses what `opened` would."""
        from skops import io  # slow to import

        if untrusted := _untrusted(content := io.dumps(fitted)):
            raise InputError(f"The model cannot be saved: {_stored_code(untrusted)}. Train it without `out`.")
        return cls(content, sklearn.__version__)

    def opened(self) -> list[Any]:
        """The estimators. scikit-learn's internals change with its minor releases, so another one is refused."""
        from skops import io

        if self.scikit_learn.split(".")[:2] != sklearn.__version__.split(".")[:2]:
            raise UnreadableError(
                f"its estimator was fitted by scikit-learn {self.scikit_learn}, and {sklearn.__version__} may predict "
                f"differently with it. Install scikit-learn=={self.scikit_learn}, or train it again"
            )
        if untrusted := _untrusted(self.content):
            raise UnreadableError(f"{_stored_code(untrusted)}. Train it again")
        fitted = io.loads(self.content, trusted=_TRUSTED)
        _check_trees(fitted, np.inf, set())
        return fitted


def why_not_saved(estimator: Any) -> str:
    """Why this estimator could not be saved once it is fitted; empty if nothing is known to prevent that."""
    from skops import io

    for part in parts(estimator):
        name = type(part).__name__
        if not is_from_scikit_learn(part):
            return _stored_code([name])
        if name in _HOLDING_ROWS:
            instead = " (LinearSVC keeps none)" if name.endswith("SVC") else ""
            return f"{name} keeps participants' training rows, which a model that may be shared must not hold{instead}"
        kept = {key: value for key, value in parameters(part).items() if key not in _OF_A_SEARCH}
        plain = [value for value in kept.values() if not any(True for _ in parts(value))]
        try:
            if untrusted := _untrusted(io.dumps(plain)):
                return _stored_code(untrusted)
        except TypeError as error:  # skops' error for what it has no way to write
            return f"a parameter of {name} cannot be written ({error})"
    return ""


def _untrusted(content: bytes) -> list[str]:
    from skops import io

    return [name for name in io.get_untrusted_types(data=content) if name not in _TRUSTED]


def _stored_code(names: list[str]) -> str:
    return f"it needs {some(names)}, and a saved model may hold only trusted parts of scikit-learn, never code"


def _check_trees(value: Any, features: float, seen: set[int]) -> None:
    """scikit-learn follows a tree's indices unchecked. `features` is how many columns the trees here will be given."""
    if id(value) in seen:
        return
    if isinstance(value, sklearn.tree._tree.Tree):
        if not 0 < value.node_count <= value.capacity:
            raise UnreadableError("a tree in it is damaged. Train it again")
        _check_nodes(value.children_left != -1, value.children_left, value.children_right, value.feature, features)
    elif f"{type(value).__module__}.{type(value).__name__}" == _TREE_PREDICTOR:
        nodes = value.nodes
        _check_nodes(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], features)
    elif isinstance(value, Mapping | list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value.values() if isinstance(value, Mapping) else value:
            _check_trees(item, features, seen)
    elif is_from_scikit_learn(value) and hasattr(value, "__dict__"):
        seen.add(id(value))
        if type(value).__module__.startswith(("sklearn.tree", "sklearn.ensemble._forest", "sklearn.ensemble._gb")):
            features = min(features, vars(value).get("n_features_in_", 0))
        elif type(value).__name__.startswith("HistGradientBoosting"):
            features = vars(value).get("n_features_in_", 0)
        _check_trees(vars(value), features, seen)


def _check_nodes(is_split: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, limit: float) -> None:
    splits = np.flatnonzero(is_split)
    children = np.array([left[splits], right[splits]], dtype=np.int64)
    leads_on = ((children > splits) & (children < len(is_split))).all()
    if not (len(is_split) and leads_on and ((feature[splits] >= 0) & (feature[splits] < limit)).all()):
        raise UnreadableError("a tree in it is damaged. Train it again")
