"""Brings records and random draws into a pipeline."""
