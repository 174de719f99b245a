"""From the inputs to one row for each pair."""
