"""Passes, PINs and cards."""
