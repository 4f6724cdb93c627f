"""The list of stores, and whether each is there."""
