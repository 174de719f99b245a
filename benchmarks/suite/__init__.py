"""The asv suite, and the inputs and peers that it shares with the scripts."""
