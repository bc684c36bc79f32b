import email.utils
import socket
import time

from fanout import Coordinator, testing
from fanout.records.messages import Ending, Failure, Fault


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


STATUSES = {
    Fault.TRANSIENT: [408, 409, 500, 502, 503, 504, 524, 529],
    Fault.RATE_LIMITED: [429],
    Fault.TOO_LONG: [413],
    Fault.REJECTED: [400, 422],
    Fault.FATAL: [401, 402, 403, 404],
}
WORDED = [
    (Fault.FATAL, 429, error(code="insufficient_quota")),
    (Fault.RATE_LIMITED, 429, [error("You exceeded your current quota")]),
    (Fault.TOO_LONG, 429, error("Request too large for this model on tokens per min")),
    (Fault.FATAL, 400, error("Your credit balance is too low")),
    (Fault.FATAL, 400, [error("API key not valid. Please pass a valid API key.")]),
    (Fault.FATAL, 400, error("Model Not Exist")),
    (Fault.FATAL, 400, error("Unsupported parameter: 'temperature'")),
    (Fault.FATAL, 400, error("You have reached your specified API usage limits.")),
    (Fault.FATAL, 400, error("You have reached your specified workspace API usage limits.")),
    (Fault.FATAL, 429, error(details={"error_code": "enforced_spend_limit_reached"})),
    (Fault.FATAL, 400, error("Invalid service_tier argument")),
    (Fault.RATE_LIMITED, 429, error(code="service_tier_capacity_exceeded")),
    (Fault.FATAL, 400, [error("User location is not supported for the API use.")]),
    (Fault.FATAL, 400, error("max_tokens: 90000 > 64000, which is the maximum allowed")),
    (Fault.REJECTED, 422, {"detail": [{"msg": "No.", "input": "a file on insufficient_quota"}]}),
    (Fault.FILTERED, 400, error(code="content_filter")),
    (Fault.FILTERED, 403, error("Your input was flagged")),
    (Fault.TOO_LONG, 400, error(type="exceed_context_size_error")),
    (Fault.TOO_LONG, 500, error("the request exceeds the available context size")),
    (Fault.TOO_LONG, 400, {"message": "This model's maximum context length is 2048 tokens."}),
    (Fault.TOO_LONG, 400, error("The prompt is longer than the maximum model length of 2048")),
    (Fault.TOO_LONG, 400, error("prompt is too long: 210000 tokens > 200000 maximum")),
    (Fault.TOO_LONG, 400, [error("The input token count (1200000) exceeds the maximum number")]),
]


async def test_an_error_status_is_sent_once_and_void_unless_a_gateway_gave_up(provider, ask):
    cases = [(fault, status, None) for fault, each in STATUSES.items() for status in each] + WORDED
    for fault, status, body in cases:
        provider.script = testing.Fault(status, body)
        got = await ask()
        assert got == Failure(fault, got.message, status in (502, 504, 524)), (status, body)
    assert provider.requests == len(cases)


async def test_an_error_under_a_200_is_judged_by_its_own_code(provider, ask):
    provider.script = testing.Fault(200, error(code=429))
    got = await ask()
    assert (got.fault, got.maybe_billed) == (Fault.RATE_LIMITED, True)


async def test_a_redirect_is_not_followed(provider, ask):
    provider.script = testing.Fault(307, "", {"Location": f"{provider.url}/chat/completions"})
    got = await ask()
    assert (got.fault, provider.requests) == (Fault.FATAL, 1)
    assert "final base URL" in got.message


async def test_the_wait_that_a_provider_asks_for_is_passed_on(provider, ask):
    past = email.utils.formatdate(time.time() - 60, usegmt=True)
    for headers, seconds in [
        ({"Retry-After": "70"}, 70),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, 1.5),
        ({"Retry-After": past}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "nan"}, None),
    ]:
        provider.script = testing.Fault(429, headers=headers)
        assert (await ask()).retry_after == seconds


async def test_a_message_is_one_line_without_the_key(provider, ask):
    said = "Bad key hunter2-secret\n\x1b[2J or sk-proj-****wxyz1234 " + "and so on " * 500
    provider.script = testing.Fault(401, error(said))
    got = await ask(api_key="hunter2-secret")
    assert "Bad key [redacted] [2J or [redacted] and" in got.message
    assert got.message.isprintable()
    assert len(got.message) < 500


async def test_a_request_that_left_may_have_been_billed(provider, ask):
    provider.script = ["Warm.", testing.Fault.drop(), testing.Fault.hang()]
    await ask()
    dropped, hung = await ask(), await ask(timeout=0.5)
    assert (dropped.fault, dropped.maybe_billed) == (Fault.TRANSIENT, True)
    assert (hung.fault, hung.maybe_billed) == (Fault.TIMED_OUT, True)


async def test_a_request_that_never_left_is_not_billed(ask):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}/v1"
        refused = await ask(base_url=f"http://{address}")
        server.listen()  # and never answers the handshake
        stalled = await ask(base_url=f"https://{address}", timeout=0.1)
    assert refused == Failure(Fault.UNREACHABLE, refused.message)
    assert stalled == Failure(Fault.UNREACHABLE, f"cannot reach https://{address} within 0.1 s")


async def test_a_key_that_cannot_be_sent_is_fatal_and_unsaid(provider, ask):
    got = await ask(api_key="top\nsecret")
    assert (got.fault, provider.requests) == (Fault.FATAL, 0)
    assert "secret" not in got.message


def test_a_limit_on_the_account_stops_the_run_and_it_resumes(provider, model_for, notes):
    provider.script = testing.Fault(400, error("You have reached your specified API usage limits."))
    coordinator = Coordinator(model_for(provider), concurrency=2)
    stopped = coordinator.run_sync("What?", documents=notes(20), budget="1")
    assert "raise the account's limit" in stopped.error and provider.requests <= 2
    provider.script = None
    assert coordinator.resume_sync(stopped.run).status == "complete"


async def test_a_filtered_reply_without_a_message_is_a_refusal(provider, ask):
    reason = "content_filter: PROHIBITED_CONTENT"
    usage = {"prompt_tokens": 10, "completion_tokens": 0}
    provider.script = testing.Fault(200, {"choices": [{"finish_reason": reason}], "usage": usage})
    reply = await ask()
    assert (reply.ending, reply.note, reply.usage.input) == (Ending.REFUSED, reason, 10)


async def test_a_call_that_the_provider_could_not_read_is_the_models_to_correct(provider, ask):
    written = '<function=look{"q": "maximum context length"}'
    provider.script = testing.Fault(400, error(code="tool_use_failed", failed_generation=written))
    got = await ask()
    assert got == Failure(Fault.MALFORMED, got.message, maybe_billed=True, written=written)
    ended = {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}
    provider.script = testing.Fault(200, {"choices": [ended]})
    assert (await ask()).fault is Fault.MALFORMED
