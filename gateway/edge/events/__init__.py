"""Events and alarms: storing them, delivering them, and forgetting old ones."""
