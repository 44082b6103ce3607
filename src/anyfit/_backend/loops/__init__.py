"""Compiled host loops. Each module is imported at its first use, since it loads Numba."""
