"""The common mistakes: each fits a correction to a pair, and has a sentence and an option."""
