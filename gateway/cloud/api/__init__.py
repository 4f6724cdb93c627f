"""The HTTP API. Each module has a `router`, and `app` joins them."""
