"""The Messages API, through the anthropic SDK with its strict checks on."""

import anthropic
import pytest

from fanout.testing import Fault, Provider, Reply

HELLO = [{"role": "user", "content": "Hello."}]
SEARCH = {"name": "search", "input_schema": {"type": "object"}}
ASKED = {"model": "test", "max_tokens": 100}


@pytest.fixture
def provider():
    with Provider(api_key="k") as provider:
        yield provider


@pytest.fixture
def client(provider):
    url = provider.url.removesuffix("/v1")
    strict = {"_strict_response_validation": True}
    with anthropic.Anthropic(base_url=url, api_key="k", max_retries=0, **strict) as client:
        yield client


def test_a_tool_call_with_thinking_goes_there_and_back(provider, client):
    provider.script = [Reply(tools=[("search", {"query": "q"})], reasoning_tokens=9), "Done."]
    first = client.messages.create(**ASKED, system="Be brief.", tools=[SEARCH], messages=HELLO)
    result = {"type": "tool_result", "tool_use_id": first.content[1].id, "content": "Found."}
    history = [*HELLO, first.to_param(), {"role": "user", "content": [result]}]
    final = client.messages.create(**ASKED, tools=[SEARCH], messages=history)
    assert (first.stop_reason, first.usage.output_tokens_details.thinking_tokens) == ("tool_use", 9)
    assert (final.stop_reason, final.content[0].text) == ("end_turn", "Done.")
    assert (provider.calls[0].system, provider.calls[1].observations) == ("Be brief.", ["Found."])
    used = (each.usage.input_tokens + each.usage.output_tokens for each in (first, final))
    assert sum(used) == provider.tokens


def test_a_stream_adds_up_to_the_reply(provider, client):
    provider.script = Reply("Rubber, to survive\nfalls.", [("search", {"query": "q"})], 5)
    with client.messages.stream(**ASKED, messages=HELLO) as stream:
        thought, said, call = (final := stream.get_final_message()).content
    assert (thought.signature, said.text) == ("signed-1", "Rubber, to survive\nfalls.")
    assert (call.input, final.usage.output_tokens) == ({"query": "q"}, provider.output_tokens)


def test_errors_have_anthropics_shape(provider, client):
    provider.script = Fault(529)
    with pytest.raises(anthropic.APIStatusError) as raised:
        client.messages.create(**ASKED, messages=HELLO)
    assert raised.value.body["error"]["type"] == "overloaded_error"
    assert raised.value.request_id == "req_1"


@pytest.mark.parametrize(
    "turn",
    [
        {"role": "user", "content": " "},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}],
        },
    ],
)
def test_what_anthropic_refuses_is_refused_and_free(provider, client, turn):
    with pytest.raises(anthropic.BadRequestError):
        client.messages.create(**ASKED, messages=[*HELLO, turn])
    assert provider.bill == 0
