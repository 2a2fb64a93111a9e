"""Timings and long experiments. `make bench` runs every timing."""
