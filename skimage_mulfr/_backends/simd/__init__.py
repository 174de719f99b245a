"""The compiled pass over the pixels of arrays in memory."""
