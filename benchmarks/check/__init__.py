"""The check of a real GPU that `python check_gpu.py` runs."""
