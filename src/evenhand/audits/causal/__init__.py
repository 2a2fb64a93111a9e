"""Causal fairness: would the result change if only the protected attribute did?"""
