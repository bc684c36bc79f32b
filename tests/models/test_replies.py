import json

import pytest

from budgets import Usage
from fanout import testing
from fanout.journal import codec
from fanout.models import bills
from fanout.records.messages import Ending, Failure, Fault, Message, Reply, ToolSpec

USAGE = {"prompt_tokens": 10, "completion_tokens": 5}
TOOLS = (ToolSpec("look", "Look it up.", {"type": "object", "properties": {}}),)


def completion(finish="stop", usage=USAGE, **message):
    body = {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return testing.Fault(200, json.dumps(body))


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_tool_conversation_is_billed_as_the_provider_counts(provider, ask, api):
    provider.script = [testing.Reply(tools=[("look", {"q": "é"})], reasoning_tokens=7), "Found."]
    first = await ask("Find it", tools=TOOLS, api=api)
    (call,) = first.message.calls
    observation = Message("tool", "here", call_id=call.id)
    second = await ask("Find it", first.message, observation, tools=TOOLS, api=api)

    assert (call.name, json.loads(call.arguments)) == ("look", {"q": "é"})
    assert (first.usage.reasoning, second.message.text) == (7, "Found.")
    assert (provider.calls[1].tools, provider.calls[1].observations) == (["look"], ["here"])
    assert first.usage.total + second.usage.total == provider.tokens


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_endings(provider, ask, api):
    provider.script = ["word " * 200, testing.Reply(refusal="I will not.")]
    cut, refused = await ask(cap=20, api=api), await ask(api=api)
    assert (cut.ending, cut.usage.output) == (Ending.LENGTH, 20)
    assert (refused.ending, refused.note) == (Ending.REFUSED, "I will not.")


async def test_an_unknown_ending_is_not_success(provider, ask):
    for reason, ending in [
        ("recitation", Ending.UNKNOWN),
        (None, Ending.UNKNOWN),
        ("content_filter", Ending.REFUSED),
    ]:
        provider.script = completion(reason, content="Half")
        reply = await ask()
        assert (reply.ending, reply.note) == (ending, reason or "no finish reason")


async def test_a_part_that_is_not_text_is_named(provider, ask):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    others = [{"type": "image_url", "image_url": {}}, {"type": "aside", "text": "By the way."}]
    provider.script = completion(content=[thought, {"type": "text", "text": "Yes"}, *others])
    reply = await ask()
    assert (reply.message.text, reply.removed) == ("Yes", ("[image_url content]", "By the way."))


async def test_two_messages_of_one_response_do_not_run_together(provider, ask):
    output = [
        {"type": "message", "content": [{"type": "output_text", "text": text}]}
        for text in ("I will look.", "- A finding")
    ]
    provider.script = testing.Fault(200, {"status": "completed", "output": output})
    assert (await ask(api="responses")).message.text == "I will look.\n\n- A finding"


async def test_a_call_keeps_its_status_and_the_providers_name_for_it(provider, ask):
    anthropic = {"request-id": "req_a", "x-request-id": "not \x1b[2J an id"}
    provider.script = ["Yes", "Yes", testing.Fault(503, headers=anthropic), testing.Fault.drop()]
    plain, streamed, busy, dropped = await ask(), await ask(stream=True), await ask(), await ask()
    assert (plain.request_id, streamed.request_id) == ("req_1", "req_2")
    assert (busy.status, busy.request_id) == (503, "req_a")
    assert (dropped.status, dropped.request_id) == (None, None)


def test_replies_and_failures_that_the_first_release_stored_still_load():
    message = {"role": "assistant", "text": "Yes", "calls": [], "call_id": "", "opaque": None}
    reply = {"message": message, "ending": "done", "usage": None, "reported_cost": None}
    reply |= {"note": "", "first_token": None}
    failure = {"fault": "too_long", "message": "No.", "maybe_billed": False, "usage": None}
    failure |= {"retry_after": None}
    expected = Reply(Message("assistant", "Yes"), Ending.DONE, None)
    assert codec.load(Reply, json.dumps(reply)) == expected
    assert codec.load(Failure, json.dumps(failure)) == Failure(Fault.TOO_LONG, "No.")


async def test_broken_characters_are_mended_both_ways(provider, ask):
    whole = completion(content="a\ud83d b 😀 X", reasoning_content="\udc00").body
    provider.script = testing.Fault(200, whole.encode().replace(b"X", b"\xe6\x97"))
    reply = await ask("odd \ud800 name")
    assert reply.message.text == "a\ufffd b 😀 \ufffd"
    assert reply.message.opaque == {"chat": {"message": {"reasoning_content": "\ufffd"}}}
    assert provider.calls[0].last == "odd ? name"


async def test_calls_without_ids_get_stable_and_distinct_ones(provider, ask):
    call = {"id": "", "function": {"name": "look", "arguments": {"q": 1}}}
    provider.script = completion("tool_calls", tool_calls=[call, call])
    first, again, later = await ask(), await ask(), await ask("Hello", "More")
    assert first == again
    assert len({each.id for each in first.message.calls + later.message.calls}) == 4
    assert first.message.calls[0].arguments == '{"q": 1}'


async def test_a_chat_providers_own_fields_go_back(provider, ask):
    signature = {"google": {"thought_signature": "abc"}}
    function = {"name": "look", "arguments": "{}"}
    call = {"id": "c1", "type": "function", "function": function, "extra_content": signature}
    turn = {"role": "assistant", "content": None, "reasoning_content": "", "tool_calls": [call]}
    provider.script = [completion("tool_calls", **turn)]
    reply = await ask()
    await ask("Hello", reply.message, Message("tool", "seen", call_id="c1"))
    assert provider.calls[1].body["messages"][1] == turn


async def test_encrypted_reasoning_goes_back(provider, ask):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
    content = [{"type": "output_text", "text": "Looking.", "annotations": []}]
    said = {"type": "message", "id": "m1", "role": "assistant", "phase": "commentary"}
    call = {"type": "function_call", "id": "f1", "call_id": "c1", "name": "look", "arguments": "{}"}
    output = [thought, said | {"content": content}, call]
    provider.script = [testing.Fault(200, {"status": "completed", "output": output})]
    reply = await ask(api="responses", reasoning=True)
    await ask("Hello", reply.message, Message("tool", "seen", call_id="c1"), api="responses")

    asked, sent_back = (each.body for each in provider.calls)
    assert (asked["store"], asked["include"]) == (False, ["reasoning.encrypted_content"])
    assert sent_back["input"][1:4] == output


async def test_a_200_that_is_no_reply_is_settled_from_its_usage_or_lost(provider, ask):
    for body in ["<html>Welcome</html>", "[]", "", "[" * 5000, {"error": {"message": "Oops"}}, {}]:
        provider.script = testing.Fault(200, body)
        got = await ask()
        assert got == Failure(Fault.TRANSIENT, got.message, maybe_billed=True)
    for answer in [
        testing.Fault(200, {"choices": [], "usage": USAGE}),
        completion(content=5),
        completion("error", content="Half"),
    ]:
        provider.script = answer
        got = await ask()
        assert got == Failure(Fault.TRANSIENT, got.message, usage=Usage(10, 5))


async def test_usage_that_cannot_be_believed_is_missing(provider, ask):
    for usage in [
        None,
        "lots",
        {"prompt_tokens": 10},
        {"prompt_tokens": 10, "completion_tokens": -1},
        {"prompt_tokens": 10, "completion_tokens": 0},
        {"prompt_tokens": 10**30, "completion_tokens": 1},
        {"prompt_tokens": 0, "completion_tokens": 0, "cost": 0},
    ]:
        provider.script = completion(usage=usage, content="Yes")
        reply = await ask()
        assert (reply.message.text, reply.usage, reply.reported_cost) == ("Yes", None, None)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 1e-10}, 1),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2001e6),
        ({"cost": 0.001, "is_byok": True}, None),
        ({"cost": -1}, None),
        ({"cost": float("inf")}, None),
        ({"cost": {"total": 1}}, None),
    ],
)
def test_a_reported_cost_is_whole_or_unused(usage, cost):
    assert bills.reported_cost(usage) == cost


async def test_a_prompt_cut_in_silence_is_too_long_and_billed(provider, ask):
    provider.script = completion(usage={**USAGE, "prompt_tokens": 1400}, content="Yes")
    got = await ask("Some plain words here. " * 1000)
    assert got == Failure(Fault.TOO_LONG, got.message, usage=Usage(1400, 5))
    for cheap in ["1234567890" * 400, "-" * 40_000, "Some plain words here. " * 300]:
        assert (await ask(cheap)).message.text == "Yes"
