"""What real model servers demand, and `assistant check`. The servers are scripted."""

import json

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from gateway.assistant.config import ModelSettings
from gateway.assistant.models.endpoint import refusal
from gateway.cli.cloud.assistant import app
from tests.assistant.scripted import HANG, TEL, calls, claude, completion, says


def thinking_claude(request):
    """Signs each thinking block with its system prompt, and refuses it under another."""
    blocks = [
        block
        for each in request["messages"]
        if isinstance(each["content"], list)
        for block in each["content"]
    ]
    if any(block.get("signature", request["system"]) != request["system"] for block in blocks):
        return 400, {
            "type": "error",
            "error": {"type": "invalid_request_error", "message": "Invalid signature"},
        }
    thinking = {"type": "thinking", "thinking": "hm", "signature": request["system"]}
    if isinstance(request["messages"][-1]["content"], list):
        assert request["messages"][-2]["content"][0] == thinking
        return claude(thinking, {"type": "text", "text": "Here you are."}, stop="end_turn")
    return claude(
        thinking, {"type": "tool_use", "id": "a", "name": "listBookings", "input": {}}, stop="tool_use"
    )


def fitting(request):
    text = request["messages"][-1]["content"]
    if request["messages"][-1]["role"] == "tool" or "别" in text:
        return says("openai", "Fine.")
    return calls("openai") if TEL["tel"] in text else calls("openai", "listBookings", {})


def qwen(request):
    message = "parameter.enable_thinking must be set to false for non-streaming calls"
    refusal = {"error": {"code": "invalid_parameter_error", "message": message}}
    return fitting(request) if request.get("enable_thinking") is False else (400, refusal)


def reasoning_openai(request):
    message = "Function tools with reasoning_effort are not supported for gpt-5.4 in /v1/chat/completions."
    refusal = {"error": {"type": "invalid_request_error", "param": "reasoning_effort", "message": message}}
    return fitting(request) if request.get("reasoning_effort") == "none" else (400, refusal)


def azure(request):
    message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    refusal = {"error": {"code": "unsupported_parameter", "param": "max_tokens", "message": message}}
    return (400, refusal) if "max_tokens" in request else fitting(request)


async def test_thinking_is_replayed_only_under_its_own_prompt(start, model, caplog):
    customer = await start("anthropic", replies="model", free_text=True, support="400-123-4567")
    model.play(thinking_claude)
    await customer.say("can I bring coffee?", "what is the wifi password?", "prices?")
    assert len({request["system"] for request in model.requests}) == 3
    assert (len(model.requests), caplog.text) == (6, "")


@pytest.mark.parametrize(
    ("server", "code", "setting"),
    [
        (qwen, "invalid_parameter_error", {"extra_body": {"enable_thinking": False}}),
        (reasoning_openai, "invalid_request_error", {"extra_body": {"reasoning_effort": "none"}}),
        (azure, "unsupported_parameter", {"token_limit_name": "max_completion_tokens"}),
    ],
)
async def test_a_refusal_is_logged_with_its_code_and_the_setting_that_cures_it(
    start, model, caplog, server, code, setting
):
    model.play(server)
    await (await start("openai")).say("hello")
    assert f"HTTP 400 ({code}" in caplog.text
    assert f"set {next(iter(setting))} =" in caplog.text
    caplog.clear()
    cured = await start("openai", model_settings=setting, support="400-123-4567")
    assert "seat 1" in (await cured.say("hello")).reply
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("url", "field"),
    [
        (None, 'extra_body = { reasoning_effort = "none" }'),
        ("http://127.0.0.1:11434/v1", 'extra_body = { reasoning_effort = "none" }'),
        ("https://api.deepseek.com", 'extra_body = { thinking = { type = "disabled" } }'),
        ("http://127.0.0.1:8000/v1", "{ chat_template_kwargs = { enable_thinking = false } } for vLLM"),
    ],
)
def test_another_servers_way_to_stop_thinking_gets_this_servers_way(url, field):
    settings = ModelSettings(api="openai", name="m", url=url, extra_body={"enable_thinking": False})
    advice = str(
        refusal(400, {"error": {"message": "Unknown parameter: 'enable_thinking'."}}, None, settings)
    )
    assert "change enable_thinking" in advice
    assert field in advice


async def test_a_key_that_the_server_echoes_is_not_logged(start, model, caplog, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "own-secret")
    model.play(
        (401, {"error": {"code": "bad-own-secret", "type": "auth", "message": "wrong key own-secret"}})
    )
    await (await start("anthropic", model_settings={"key_env": "OWN_KEY"})).say("hello")
    assert "HTTP 401 (auth)" in caplog.text
    assert "own-secret" not in caplog.text


def test_extra_fields_cannot_replace_the_conversation():
    with pytest.raises(ValidationError, match="cannot set messages, stream"):
        ModelSettings(extra_body={"stream": True, "messages": []})


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (fitting, None),
        (qwen, "extra_body = { enable_thinking = false }"),
        (azure, 'token_limit_name = "max_completion_tokens"'),
        (says("openai", "Sure!"), 'api = "json"'),
        (completion("", finish="length"), "raise max_tokens"),
        (401, "key_env"),
        (HANG, "timeout_s"),
    ],
)
def test_check_says_what_to_change_and_opens_nothing(shop, model, monkeypatch, step, advice):
    monkeypatch.setattr("gateway.assistant.chat.model_check.DOOR_TIMEOUT_S", 30)  # for a loaded machine
    config = shop.folder / "checked.toml"
    table = (
        f'[model]\napi = "openai"\nurl = {json.dumps(model.url)}\ntimeout_s = {0.2 if step is HANG else 30}\n'
    )
    config.write_text(f"{(shop.folder / 'assistant.toml').read_text()}\n{table}")
    model.play(step)
    done = CliRunner().invoke(app, ["assistant", "check", "--config", str(config)], catch_exceptions=False)
    assert (done.exit_code, shop.pulses) == (1 if advice else 0, 0)
    assert advice in done.stdout if advice else done.stdout.count("\nok ") == 4
