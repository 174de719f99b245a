"""Two pictures brought to one shape and one scale."""
