"""Columns against limits, and so the verdict."""
