"""Customers and bookings. A booking reaches its store as credentials, like any other PIN or card."""
