"""Running the chat's tools through an MCP server."""

from typing import Any

from mcp import Client
from mcp.client.oauth import BearerAuth
from mcp.server import MCPServer

from gateway.assistant.calls import NAMES, Arguments, Caller, ToolResult
from gateway.assistant.tokens import Identity, Tokens
from gateway.assistant.tools.mcp_server import TURN_META

# Longer than a command's lifetime and its settling.
CALL_TIMEOUT_S = 30


class McpTools:
    def __init__(self, server: MCPServer | str, tokens: Tokens) -> None:
        self._server = server
        self._tokens = tokens

    async def run(self, caller: Caller, arguments: Arguments) -> ToolResult:
        """If this raises, a command may have gone out all the same: the openings table knows."""
        token = self._tokens.issue(Identity(caller.customer, caller.store), 2 * CALL_TIMEOUT_S)
        meta: Any = {TURN_META: self._tokens.sign_caller(caller)}
        remote = isinstance(self._server, str)
        async with Client(
            self._server,
            auth=BearerAuth(token) if remote else None,
            read_timeout_seconds=CALL_TIMEOUT_S,
            keep_open_on_network_error=remote,
        ) as client:
            result = await client.call_tool(
                NAMES[type(arguments)], arguments.model_dump(exclude_none=True), meta=meta
            )
        if result.is_error:
            raise RuntimeError(f"the MCP server could not run {NAMES[type(arguments)]}; see its log")
        return ToolResult.model_validate(result.structured_content)
