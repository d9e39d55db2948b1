"""A Jupyter-first builder for NVIDIA DALI pipelines."""
