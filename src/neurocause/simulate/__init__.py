"""Simulated participants, with known truth."""
