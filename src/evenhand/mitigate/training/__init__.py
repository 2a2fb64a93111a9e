"""Fixes inside training."""
