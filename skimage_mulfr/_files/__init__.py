"""From files to arrays: reading, pairing and aligning. Nothing here knows of the score."""
