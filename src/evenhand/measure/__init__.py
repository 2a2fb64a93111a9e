"""Counts, rates, intervals and criteria. NumPy only: nothing here knows a frame or a model."""
