"""What stored values stand for, and one colour space for two pictures."""
