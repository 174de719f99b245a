"""The page, and the pictures of its viewer."""
