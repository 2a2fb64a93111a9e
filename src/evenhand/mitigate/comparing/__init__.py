"""Every fix on the same rows, and which one to choose."""
