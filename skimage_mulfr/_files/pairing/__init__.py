"""Which files are compared with which: by folder and name, or from a table."""
