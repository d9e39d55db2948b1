"""Transforms that carry a sample's annotations along with its pixels."""
