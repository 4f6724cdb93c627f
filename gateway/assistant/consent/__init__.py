"""What a customer's message asks for and agrees to. Code decides this, with no I/O and no model."""
