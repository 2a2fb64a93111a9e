"""Fixes to the data, before a model is trained on it."""
