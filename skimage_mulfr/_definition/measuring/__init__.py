"""From pixels to columns of features: the formulas, and how they are grouped."""
