"""`join`: from a code to a running store."""
