"""Answering a customer's message, once."""
