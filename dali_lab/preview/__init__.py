"""Runs compiled graphs in a worker process, so that DALI cannot take the kernel down."""
