"""The commands that reach stores from elsewhere, as the cloud does."""
