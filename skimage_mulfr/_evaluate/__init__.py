"""From pairs of pictures to rows, a summary and a verdict."""
