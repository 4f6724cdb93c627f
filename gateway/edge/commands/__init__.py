"""Signed commands: the checks that each one passes, its action, and its result."""
