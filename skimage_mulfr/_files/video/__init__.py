"""Two videos decoded side by side, into pairs of frames."""
