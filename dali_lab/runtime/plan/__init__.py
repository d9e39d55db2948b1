"""The plan: values that NumPy computes for a whole batch, ahead of DALI."""
