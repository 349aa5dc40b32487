"""Scoring models on photos that they never saw."""
