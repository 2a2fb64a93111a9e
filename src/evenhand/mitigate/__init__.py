"""Fixes for an unfair model, as scikit-learn estimators."""
