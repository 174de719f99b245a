"""From rows to means, rankings, curves and correlations."""
