"""A reader for each format of picture or volume, and the choice between them."""
