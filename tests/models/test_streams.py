import json
from dataclasses import replace

import pytest

from fanout import testing
from fanout.journal import codec
from fanout.models import streams
from fanout.records.messages import Failure, Fault, ToolCall


def events(*bodies):
    return "".join(f"data: {json.dumps(body, ensure_ascii=False)}\r\n\r\n" for body in bodies)


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


@pytest.mark.parametrize("answer", ["Über the lazy dog. " * 3, "word " * 200])
async def test_a_streamed_reply_equals_the_plain_one(provider, ask, answer):
    provider.script = answer
    plain, streamed = await ask(), await ask(stream=True)
    assert streamed.token_times[0] == streamed.first_token > 0
    assert "token_times" not in codec.dump(streamed)
    assert replace(streamed, first_token=None) == plain


async def test_calls_are_put_together_from_their_pieces(provider, ask):
    def piece(index, arguments, **more):
        function = {"name": "look", "arguments": arguments}
        return delta(role="assistant", tool_calls=[{"index": index, "function": function, **more}])

    pieces = piece(0, '{"q"', id="a"), piece(1, "{}", id="b"), piece(0, ":1}"), delta("tool_calls")
    provider.script = testing.Fault(200, events(*pieces))
    reply = await ask(stream=True)
    assert reply.message.calls == (ToolCall("look", '{"q":1}', "a"), ToolCall("look", "{}", "b"))


async def test_whole_calls_under_one_index_stay_apart(provider, ask):
    function = {"name": "look", "arguments": "{}"}
    pieces = [delta(tool_calls=[{"index": 0, "id": id, "function": function}]) for id in "ab"]
    provider.script = testing.Fault(200, events(*pieces, delta("tool_calls")))
    reply = await ask(stream=True)
    assert reply.message.calls == (ToolCall("look", "{}", "a"), ToolCall("look", "{}", "b"))


def test_a_responses_stream_is_read_from_its_last_event():
    output = [{"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}]
    usage = {"input_tokens": 3, "output_tokens": 1}
    response = {"status": "completed", "output": output, "usage": usage}
    piece = {"type": "response.output_text.delta", "delta": "Hi"}
    end = {"type": "response.completed", "response": response}
    chunks = [(1.0, events(piece).encode()), (2.0, events(end).encode())]
    assert streams.assemble("responses", chunks) == (response, [1.0])
    assert "error" in streams.assemble("responses", chunks[:1])[0]


async def test_a_stream_that_breaks_is_lost_whole(provider, ask):
    half = delta(content="Half") | {"usage": {"prompt_tokens": 3, "completion_tokens": 1}}
    for body in [
        events(half),
        events(half, {"error": {"message": "Overloaded"}}),
        "data: {broken\n\n" + events(delta("stop", content="rest")),
        events({"choices": [5]}),
    ]:
        provider.script = testing.Fault(200, body)
        got = await ask(stream=True)
        assert got == Failure(Fault.TRANSIENT, got.message, maybe_billed=True)


def test_the_first_token_is_the_first_event_with_words_however_the_bytes_arrive():
    opening = (": waiting\n\n" + events(delta(role="assistant", content=""))).encode()
    words = events(delta(content="日本")).encode()
    rest = events(delta("stop", content="語")).encode()
    chunks = [(1.0, opening), *((2.0, bytes([byte])) for byte in words), (3.0, rest)]
    body, times = streams.assemble("chat", chunks)
    assert (body["choices"][0]["message"]["content"], times) == ("日本語", [2.0, 3.0])
