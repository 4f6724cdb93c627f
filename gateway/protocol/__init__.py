"""The signed messages that edge and cloud exchange, and their keys. No I/O."""
