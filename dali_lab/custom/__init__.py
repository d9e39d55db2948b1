"""Operators of the user's own: in DALI's Python, on arrays, or in C++."""

from dali_lab.custom.decorators import array_operator, operator
from dali_lab.custom.plugins import load_plugin

__all__ = ["array_operator", "load_plugin", "operator"]
