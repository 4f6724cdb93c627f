"""The web page for the person on duty. It calls the service's own API, and adds only a way to sign in."""
