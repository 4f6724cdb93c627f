"""A backup is one ZIP file with all that a new server needs, but never the recovery key."""
