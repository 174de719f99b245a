"""What is measured: a checked pair, its features and their formulas."""
