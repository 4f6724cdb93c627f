"""A door gateway for unstaffed stores, with its cloud client.

Public interfaces: `gateway.client` and `gateway.assistant`. Every other module is internal.
"""

__version__ = "0.2.0"
