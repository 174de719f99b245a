"""From the moments of features to a score."""
