"""What each store should hold, what it does hold, and the work on the difference."""
