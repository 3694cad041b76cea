"""What `AdaptedClassifier` needs to feed, fit and save a user's estimator."""
