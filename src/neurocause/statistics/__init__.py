"""Calculations on plain arrays."""
