"""What one measurement tells besides its score: the fit, maps and intervals."""
