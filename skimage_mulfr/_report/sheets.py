"""The former name of `paper`."""

from .paper import render_agreement

__all__ = ["render_agreement"]
