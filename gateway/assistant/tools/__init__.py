"""What the chat and MCP hosts can do, with the checks of identity and booking."""
