"""One directed graph for a whole cohort. estimator.py describes the steps."""
