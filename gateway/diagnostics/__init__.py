"""Finding boards and faults."""
