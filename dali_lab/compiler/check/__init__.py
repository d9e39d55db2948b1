"""Checks DALI's operators against their schemas and their limits on a GPU."""
