"""Seeded dialogues with a misbehaving model, a faulty door and a faulty backend, on virtual time.

The service and the gateway are the real ones. The model's server and the operator's booking system are played
by `world` and `owners`. `judge` reads only what the customer saw, what the lock did and what the owner holds.
"""
