"""Classifiers: one module per family."""
