"""The commands that are run on the gateway itself."""
