"""neurocause's estimators inside scikit-learn's own cross-validation, on simulated series."""

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from neurocause.connectivity.skew import Skew
from neurocause.models.linear import SVM
from neurocause.simulate import bold

if __name__ == "__main__":
    random, ill = np.random.default_rng(0), np.arange(40) % 2
    series = [bold.simulate_bold(bold.links(disconnection, random), random) for disconnection in ill]
    scores = cross_val_score(make_pipeline(Skew(), SVM()), series, ill, scoring="roc_auc", cv=4)
    print(f"AUC on simulated data: {scores.mean():.2f}")
