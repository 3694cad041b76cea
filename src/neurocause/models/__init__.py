"""Classifiers of networks, volumes and records. All have `fit` and `predict_proba`."""
