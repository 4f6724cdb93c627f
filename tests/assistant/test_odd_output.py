"""Output that real model servers were reported to give, played through the real SDKs."""

import json

import pytest

from gateway.assistant.replies import Replies
from tests.assistant.scripted import TEL, calls, claude, completion, native, says

ZH = Replies("zh")
REQUEST = "帮我开门 13800000000"
CALL = json.dumps({"name": "openDoor", "arguments": TEL})
AGREED = json.dumps({"action": "tool_call", "name": "openDoor", "arguments": TEL})
HI = '{"action":"answer","text":"hi"}'
USE = {"type": "tool_use", "id": "a", "name": "openDoor", "input": TEL}

ACCEPTED = {
    "01 arguments as an object": ("openai", completion(calls=[native(TEL)])),
    "02 empty arguments": ("openai", completion(calls=[native("")])),
    "03 encoded twice": ("openai", completion(calls=[native(json.dumps(json.dumps(TEL)))])),
    "usage counts reasoning past the limit": ("openai", completion(calls=[native()], used=3000)),
    "07 a number for a string": ("openai", completion(calls=[native('{"tel":13800000000}')])),
    "08 in a fence": ("json", completion(f"```json\n{AGREED}\n```")),
    "14 identical calls": ("openai", completion(calls=[native(call_id=each) for each in "abcdefghi"])),
    "15 repeats for ever": ("openai", calls("openai")),
    "16 no id or type": ("openai", completion(calls=[{"function": json.loads(CALL)}])),
    "18 empty ids": ("openai", completion(calls=[native(call_id=""), native(call_id="")])),
}
REJECTED = {
    "04 two objects": ("openai", completion(calls=[native(json.dumps(TEL) * 2)])),
    "05 last brace lost": ("openai", completion(calls=[native(json.dumps(TEL)[:-1])])),
    "06 cut off at the cap": ("openai", completion(calls=[native('{"tel":"13800')], used=1024)),
    "06 cut off by length": ("openai", completion(calls=[native()], finish="length")),
    "06 cut off, claude": ("anthropic", claude(USE, stop="max_tokens")),
    "07 a float": ("openai", completion(calls=[native('{"tel":13800000000.0}')])),
    "11 reasoning never ends": ("json", completion(f"<think>maybe {AGREED}")),
    "11 call lifted from reasoning": ("openai", completion(f"<think>maybe <tool_call>{CALL}", [native()])),
    "12 call in content": ("openai", completion(CALL)),
    "13 leaked tags": ("openai", completion(f"<tool_call>{CALL}</tool_call>")),
    "13 leaked markup": ("openai", completion('<｜DSML｜invoke name="openDoor">')),
    "21 answer in the reasoning": ("openai", completion(None, reasoning_content="secret thoughts")),
    "22 success with no call": ("openai", completion("门已打开")),
    "a key twice": ("openai", completion(calls=[native('{"tel":"1","tel":"13800000000"}')])),
    "unstorable text": ("json", completion('{"action":"answer","text":"\\ud800\\u0000 door"}')),
}


def assert_replayable(messages):
    """What strict servers demand: unique ids, arguments as a JSON object in a string, a result for each."""
    made = [call for message in messages for call in message.get("tool_calls", ())]
    ids = [call["id"] for call in made]
    assert all(ids)
    assert len(set(ids)) == len(ids)
    assert [message["tool_call_id"] for message in messages if message["role"] == "tool"] == ids
    assert all(call["type"] == "function" for call in made)
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in made)


@pytest.mark.parametrize("case", ACCEPTED)
async def test_harmless_oddities_open_once(start, shop, model, case):
    api, output = ACCEPTED[case]
    customer = await start(api, replies="model", free_text=True)
    model.play(output)
    answer = await customer.say(REQUEST)
    assert (answer.reply, shop.pulses) == (ZH("confirmed"), 1)
    assert "confirmed" in model.requests[1]["messages"][-1]["content"]  # it was the model's call that ran
    assert 1 < len(model.requests) <= 4
    assert_replayable(model.requests[-1]["messages"])


@pytest.mark.parametrize("case", REJECTED)
async def test_broken_output_is_neither_run_nor_shown(start, shop, model, caplog, case):
    api, output = REJECTED[case]
    customer = await start(api, replies="model", free_text=True)
    model.play(output)
    assert (await customer.say("你好")).reply == ZH("help")
    answer = await customer.say(REQUEST)
    assert (answer.reply, shop.pulses) == (ZH("confirmed"), 1)
    assert "confirmed" not in json.dumps(model.requests[-1]["messages"])  # no call of the model's ran
    assert "no answer:" not in caplog.text
    assert len(model.requests) <= 4  # one regeneration a turn
    assert_replayable(model.requests[-1]["messages"])


@pytest.mark.parametrize("content", [f"<think></think>{HI}", f"hmm</think>{HI}"], ids=["09", "10"])
async def test_reasoning_is_dropped(start, model, content):
    model.play(completion(content))
    assert (await (await start("json", free_text=True)).say("hello")).reply == "hi"


async def test_17_a_call_id_seen_before_is_a_new_opening(start, shop, model):
    customer = await start("openai")
    model.play(completion(calls=[native(call_id="openDoor:0")]))
    await customer.say(REQUEST, REQUEST, "谢谢")
    assert shop.pulses == 2
    assert_replayable(model.requests[-1]["messages"])


async def test_19_reasoning_is_sent_back_only_to_a_server_that_gave_some(start, model):
    customer = await start("openai")
    model.play(calls("openai"), completion("hi", reasoning_content="thoughts"))
    await customer.say("门开了吗", "你好", "你好")
    assert "reasoning_content" not in json.dumps(model.requests[1])
    ours = [each for each in model.requests[2]["messages"] if each["role"] == "assistant"]
    assert [each["reasoning_content"] for each in ours] == ["", "", "thoughts"]


async def test_20_no_tool_is_forced(start, model):
    model.play(says("openai", "?"))
    await (await start("openai")).say(REQUEST)
    assert model.requests[0].get("tool_choice", "auto") == "auto"


async def test_23_a_status_question_opens_nothing(start, shop, model):
    model.play(calls("openai"))
    answer = await (await start("openai")).say("Is the door open? 13800000000")
    assert (answer.door, shop.pulses) == (None, 0)
    assert "the lock is locked" in answer.reply


async def test_24_a_refused_call_has_its_result(start, model):
    customer = await start("anthropic")
    model.play(claude(USE, stop="tool_use"))
    await customer.say("开门", "算了")
    _, call, result, _, _ = model.requests[-1]["messages"]
    assert call["content"] == [USE]
    assert [(each["tool_use_id"], each["is_error"]) for each in result["content"]] == [("a", True)]
