"""What the machine gives: a clock, a disk and background tasks."""
