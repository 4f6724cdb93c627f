"""A door at work: its boards, the one path to its lock, and lockdown."""
