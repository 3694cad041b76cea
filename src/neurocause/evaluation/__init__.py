"""Splits, metrics and checks for leaks."""
