"""The chat's rows in the service's database."""
