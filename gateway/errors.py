"""The error that a command prints as it is."""


class UserError(Exception):
    """Something that the user can put right. The message names the place, the cause and the remedy."""
