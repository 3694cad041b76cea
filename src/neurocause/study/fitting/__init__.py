"""Fitting pipelines to training rows, and testing them on others."""
