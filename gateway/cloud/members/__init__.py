"""Importing members and cards from a spreadsheet, as bookings."""
