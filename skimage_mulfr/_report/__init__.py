"""Results as text, pictures and a page."""
