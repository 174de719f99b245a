"""The numbers that each pair gets."""
