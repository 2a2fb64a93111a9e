"""The what-if page: a small local server, with all the arithmetic in Python."""
