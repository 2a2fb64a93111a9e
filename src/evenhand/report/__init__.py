"""The sections that a result is made of, and how they are drawn."""
