"""A chat assistant that opens a door for the customer who booked it. Needs the `assistant` extra.

The names here are what an operator needs to plug in their own booking system.
"""

from gateway.assistant.bookings import Booking, Bookings, Customer, Declined, Door, Store

__all__ = ["Booking", "Bookings", "Customer", "Declined", "Door", "Store"]
