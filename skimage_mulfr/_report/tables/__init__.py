"""Results as tables and sentences: for a terminal, a paper or another program."""
