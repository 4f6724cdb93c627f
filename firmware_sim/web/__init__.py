"""The simulator's HTTP API and live page."""

from firmware_sim.web.api import create_app

__all__ = ["create_app"]
