"""Anthropic's Messages API, against the test provider, the SDK's types and recorded exchanges."""

import json
from dataclasses import replace

import pytest
from anthropic.types import message_create_params as sdk

from budgets import Usage
from fanout import Agent, Coordinator, testing, tool
from fanout.models import Model, resolve
from fanout.records.errors import InputError
from fanout.records.messages import Ending, Failure, Fault, Message, ToolCall, ToolSpec
from tests.models.sdk_types import problems

TOOLS = (ToolSpec("look", "Look it up.", {"type": "object", "properties": {}}),)
USAGE = {"input_tokens": 10, "output_tokens": 5}


@pytest.fixture
def sender():
    return "httpx"


@pytest.fixture
def ask(ask, provider):
    """Every request that a test sends must also fit the SDK's types."""
    yield lambda *history, **settings: ask(*history, api="messages", **settings)
    assert_sdk_would_send(provider)


def assert_sdk_would_send(provider):
    kind = sdk.MessageCreateParamsNonStreaming | sdk.MessageCreateParamsStreaming
    assert [problem for call in provider.calls for problem in problems(call.body, kind)] == []


def answer(*content, reason="end_turn", **more):
    body = {"content": content, "stop_reason": reason, "usage": USAGE, **more}
    return testing.Fault(200, body)


def test_the_check_of_types_finds_what_is_wrong():
    turn = {"role": "user", "content": [{"type": "text", "text": "Hi"}]}
    good = {"model": "m", "max_tokens": 5, "messages": [turn]}
    kind = sdk.MessageCreateParamsNonStreaming
    assert problems(good, kind) == []
    assert problems(good | {"max_completion_tokens": 5}, kind)
    assert problems(good | {"messages": [turn | {"role": "tool"}]}, kind)
    assert problems(good | {"messages": [turn | {"content": [{"type": "text"}]}]}, kind)


@pytest.mark.parametrize(
    ("settings", "api"),
    [
        ({}, "messages"),
        ({"base_url": "https://api.anthropic.com/v1"}, "chat"),
        ({"options": {"temperature": 0}}, "chat"),
        ({"sender": "openai"}, "chat"),
        ({"options": {"thinking": {"type": "adaptive"}}, "api": "messages"}, "messages"),
    ],
)
def test_it_is_the_default_unless_settings_were_written_for_chat(settings, api):
    endpoint = resolve(Model("anthropic:claude-haiku-5-5", **settings))
    assert (endpoint.api, resolve(Model.restore(endpoint.stored)).api) == (api, api)


def test_the_openai_sdk_cannot_send_it():
    with pytest.raises(InputError, match="cannot call the messages API"):
        Model("m", api="messages", sender="openai")


@pytest.mark.parametrize("path", ["", "/v1", "/v1/messages"])
async def test_the_key_and_the_workspace_go_in_anthropics_headers(provider, ask, monkeypatch, path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    url = provider.url.removesuffix("/v1") + path
    await ask(name="anthropic:claude-haiku-5-5", base_url=url)
    await ask(base_url=url)
    own, other = (call.headers for call in provider.calls)
    assert (own["x-api-key"], own["anthropic-workspace-id"]) == ("for-anthropic", "wrkspc_1")
    assert "authorization" not in own and provider.calls[0].path == "/v1/messages"
    assert "for-anthropic" not in str(other) and "wrkspc" not in str(other)


@pytest.mark.parametrize("stream", [False, True])
def test_a_run_with_tools_and_thinking_costs_what_the_provider_billed(provider, model_for, stream):
    @tool(effect="read")
    def look(word: str) -> str:
        """Look it up."""
        return f"{word} is here"

    calls = [("look", {"word": "é"}), ("look", {"word": "b"})]
    provider.script = [testing.Reply("Looking.", calls, reasoning_tokens=40), "Both are here."]
    model = model_for(provider, api="messages", stream=stream)
    report = Agent(model, tools=[look], budget="1").run_sync("Find them.")
    assert (report.answer, report.cost.total) == ("Both are here.", provider.bill)
    sent_back = provider.calls[1].body["messages"][1]["content"]
    assert [block["type"] for block in sent_back] == ["thinking", "text", "tool_use", "tool_use"]
    assert sent_back[0] == {"type": "thinking", "thinking": "", "signature": "signed-1"}
    assert "é is here" in provider.calls[1].observations[0]
    assert_sdk_would_send(provider)


def test_documents_are_read_and_merged(provider, model_for, notes):
    coordinator = Coordinator(model_for(provider, api="messages"))
    report = coordinator.run_sync("What?", documents=notes(3), budget="1")
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert_sdk_would_send(provider)


def test_the_command_line_takes_it(provider, fanout):
    model = ("--model", "test", "--base-url", provider.url, "--price", "1,2", "--api", "messages")
    done = fanout("run", "Say hello.", *model, "--budget", "1")
    assert (done.returncode, {call.api for call in provider.calls}) == (0, {"messages"})


async def test_any_history_becomes_turns_that_anthropic_takes(provider, ask):
    calls = (ToolCall("look", '{"q": 1', "a:1"), ToolCall("look", "{}", "b"))
    results = [Message("tool", text, call_id=id) for id, text in (("a:1", "no"), ("b", ""))]
    late = Message("system", "Be brief.")
    history = [
        Message("system", "Rules."),
        Message("assistant", " ", calls),
        *results,
        "Go on.",
        late,
    ]
    assert (await ask(*history, tools=TOOLS)).ending is Ending.DONE
    body = provider.calls[0].body
    assert body["system"] == [{"type": "text", "text": "Rules."}]
    assert [(turn["role"], len(turn["content"])) for turn in body["messages"]] == [
        ("user", 1),
        ("assistant", 2),
        ("user", 4),
    ]


async def test_thinking_between_calls_goes_back_in_its_place(provider, ask):
    thought = {"type": "thinking", "thinking": "hm", "signature": "signed-a"}
    hidden = {"type": "redacted_thinking", "data": "abc"}
    one, two = ({"type": "tool_use", "id": id, "name": "look", "input": {}} for id in "ab")
    content = [thought, {"type": "text", "text": "Looking."}, one, hidden, two]
    provider.script = [answer(*content, reason="tool_use")]
    reply = await ask()
    await ask("Hello", reply.message, *(Message("tool", "seen", call_id=id) for id in "ab"))
    assert provider.calls[1].body["messages"][1]["content"] == content


async def test_thinking_that_is_refused_for_an_edited_history_is_left_out(provider, ask):
    stale = {"type": "thinking", "thinking": "hm", "signature": "for another history"}
    call = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    provider.script = [answer(stale, call, reason="tool_use"), "Found."]
    first = await ask()
    second = await ask("Hello", first.message, Message("tool", "seen", call_id="a"))
    assert second.message.text == "Found."
    assert provider.calls[-1].body["messages"][1]["content"] == [call]


@pytest.mark.parametrize(
    ("name", "effort", "sent"),
    [
        ("claude-opus-5", "high", {"output_config": {"effort": "high"}}),
        ("claude-sonnet-4-6", "minimal", {"output_config": {"effort": "low"}}),
        ("claude-opus-5", "none", {"thinking": {"type": "disabled"}}),
        ("claude-haiku-4-5", "low", {}),
        ("claude-sonnet-4-20250514", "low", {}),
    ],
)
async def test_an_effort_is_sent_to_models_that_take_one(provider, ask, name, effort, sent):
    await ask(name=name, reasoning_effort=effort)
    body = provider.calls[0].body
    assert {key: body[key] for key in ("output_config", "thinking") if key in body} == sent
    warnings = resolve(Model(f"anthropic:{name}", reasoning_effort=effort)).warnings
    assert ("is not sent" in " ".join(warnings)) is not bool(sent)


async def test_each_stop_reason_is_judged(provider, ask):
    for reason, ending, full in [
        ("end_turn", Ending.DONE, False),
        ("stop_sequence", Ending.DONE, False),
        ("max_tokens", Ending.LENGTH, False),
        ("model_context_window_exceeded", Ending.LENGTH, True),
        ("refusal", Ending.REFUSED, False),
        ("pause_turn", Ending.UNKNOWN, False),
    ]:
        provider.script = answer({"type": "text", "text": "Half"}, reason=reason)
        reply = await ask()
        assert (reply.ending, reply.context_full, reply.usage) == (ending, full, Usage(10, 5))
    provider.script = [
        testing.Reply(refusal="Not this."),
        answer(reason="schema_enforcement_failed"),
    ]
    refused, malformed = await ask(), await ask()
    assert (refused.ending, refused.note) == (Ending.REFUSED, "Not this.")
    assert malformed == Failure(Fault.MALFORMED, malformed.message, usage=Usage(10, 5))


async def test_the_input_is_the_sum_of_its_three_counts(provider, ask):
    usage = {"input_tokens": 900, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 40}
    usage |= {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}
    provider.script = testing.Reply("Yes", usage=usage)
    assert (await ask()).usage == Usage(1000, 9, cached=60, cache_write=40, reasoning=4)


async def test_errors_are_judged_in_anthropics_shape(provider, ask):
    for status, fault in {402: Fault.FATAL, 413: Fault.TOO_LONG, 529: Fault.TRANSIENT}.items():
        provider.script = testing.Fault(status)
        got = await ask()
        assert (got.fault, got.status, got.maybe_billed) == (fault, status, False)
        assert got.request_id == f"req_{provider.requests}"
    with testing.Provider(context_window=5) as small:
        assert (await ask("Many words. " * 9, base_url=small.url)).fault is Fault.TOO_LONG


@pytest.mark.parametrize(
    "said",
    [
        "word " * 200,
        testing.Reply("Über.", [("look", {"q": "é"})], 7),
        testing.Reply(refusal="No."),
    ],
)
async def test_a_streamed_reply_equals_the_plain_one(provider, ask, said):
    provider.script = said
    plain = await ask()
    with testing.Provider(said) as other:
        streamed = await ask(base_url=other.url, stream=True)
    assert replace(streamed, first_token=None) == plain


async def test_a_stream_that_fails_after_its_200_is_lost_whole(provider, ask):
    start = {"type": "message_start", "message": {"content": [], "usage": USAGE}}
    stray = {"type": "content_block_delta", "index": 3, "delta": {"type": "text_delta", "text": ""}}
    busy = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    for events in ([start], [start, busy], [start, stray]):
        provider.script = testing.Fault(200, "".join(f"data: {json.dumps(e)}\n\n" for e in events))
        got = await ask(stream=True)
        assert got == Failure(Fault.TRANSIENT, got.message, maybe_billed=True)


# For each recorded call: the start of its text, how many tools it calls, and its usage.
RECORDED = {
    "plain": [("The capital of France is Paris.", 0, Usage(20, 10))],
    "tools_with_thinking": [("I'll help", 1, Usage(398, 155)), ("Based on", 0, Usage(566, 126))],
    "parallel_tools": [("I'll help", 4, Usage(423, 202)), ("Based on", 0, Usage(771, 77))],
    "stream": [("I notice that you've sent what appears", 0, Usage(92, 189))],
    "cache": [("OK", 0, Usage(1592, 4, cache_write=1590)), ("OK", 0, Usage(1592, 4, cached=1590))],
    "count_tokens": [("I noticed a small typo", 0, Usage(19, 77))],
    "structured_output": [('{"amount":12.34}', 0, Usage(222, 10))],
}


@pytest.mark.parametrize("tag", RECORDED)
async def test_a_recorded_conversation_is_billed_to_the_token(provider, ask, recorded, tag):
    exchanges = [each for each in recorded("anthropic", tag) if each["path"] == "/v1/messages"]
    for exchange, (start, calls, usage) in zip(exchanges, RECORDED[tag], strict=True):
        provider.script = testing.Fault(exchange["status"], exchange["reply"])
        reply = await ask(stream=exchange["request"]["stream"])
        assert (reply.ending, reply.usage, reply.removed) == (Ending.DONE, usage, ())
        assert reply.message.text.startswith(start) and len(reply.message.calls) == calls


@pytest.mark.parametrize("tag", ["tools_with_thinking", "parallel_tools"])
async def test_our_second_request_is_the_one_that_anthropic_accepted(provider, ask, recorded, tag):
    first, second = recorded("anthropic", tag)
    # The recording's signatures are blanked, and the test provider takes only its own.
    first, second = json.loads(json.dumps([first, second]).replace('"redacted"', '"signed-0"'))
    accepted = second["request"]["messages"]
    question, results = accepted[0]["content"][0]["text"], accepted[2]["content"]
    provider.script = [testing.Fault(200, first["reply"])]
    reply = await ask(question)
    observations = [
        Message("tool", each["content"], call_id=each["tool_use_id"]) for each in results
    ]
    await ask(question, reply.message, *observations)
    assert [each.pop("is_error") for each in results] == [False] * len(results)
    assert provider.calls[1].body["messages"] == accepted


async def test_a_recorded_error_about_a_setting_stops_the_run(provider, ask, recorded):
    [exchange] = recorded("anthropic", "error")
    provider.script = testing.Fault(400, exchange["reply"], {"request-id": ""})
    got = await ask()
    assert (got.fault, got.billable) == (Fault.FATAL, False)
    assert got.request_id == exchange["reply"]["request_id"]


async def test_a_streamed_call_with_half_a_character_can_be_stored(provider, ask):
    call = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    piece = {"type": "input_json_delta", "partial_json": '{"q": "\\ud83d"}'}
    events = [
        {"type": "message_start", "message": {"usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": call},
        {"type": "content_block_delta", "index": 0, "delta": piece},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    ]
    provider.script = testing.Fault(200, "".join(f"data: {json.dumps(e)}\n\n" for e in events))
    reply = await ask(stream=True)
    assert reply.message.calls[0].arguments == '{"q": "\ufffd"}'
    assert reply.usage is None  # the count at the start is not the bill
