"""Adapters that turn three ways of calling tools into one `ToolInvocation`."""

from gateway.assistant import calls
from gateway.assistant.config import ModelSettings
from gateway.assistant.models.base import Model


def connect(settings: ModelSettings, ask_phone: bool) -> Model:
    """Imports only the SDK in use: each takes a second or more to load."""
    described = calls.describe(ask_phone)
    if settings.api == "anthropic":
        from gateway.assistant.models.claude import ClaudeModel

        return ClaudeModel(settings, described)

    from gateway.assistant.models.json_calls import JsonCallsModel

    if settings.is_stand_in:
        from gateway.assistant.models.stand_in import StandIn

        return JsonCallsModel(StandIn(), described)

    from gateway.assistant.models.native import ChatCompletions, NativeModel

    server = ChatCompletions(settings)
    return NativeModel(server, described) if settings.api == "openai" else JsonCallsModel(server, described)
