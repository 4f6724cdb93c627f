"""Sending and settling commands, and the changes that wait for a store."""
