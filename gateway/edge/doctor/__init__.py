"""The checks of `doctor`, and its ways to the boards and the running service."""
