"""From measured windows to the score, its map, gradient and interval."""
