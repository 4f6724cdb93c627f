"""What the stores report: their statuses, results and events."""
