"""The built-in store: bookings, conversations, openings and the audit trail, on SQLite or PostgreSQL."""
