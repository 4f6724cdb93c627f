"""How customers reach the assistant: the chat API with its page, and MCP over HTTP."""
