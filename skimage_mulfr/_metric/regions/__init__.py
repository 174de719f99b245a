"""A pair's worst region and its tone, from cells of pixels."""
