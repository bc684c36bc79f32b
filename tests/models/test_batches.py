"""The batch client in both shapes, judged by the test provider's bill and its count of lines."""

import json
import socket
from contextlib import aclosing
from dataclasses import replace
from decimal import Decimal

import pytest
import trio
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from budgets import Usage
from fanout import testing
from fanout.journal import codec
from fanout.models import Model, resolve
from fanout.models.batches import BatchError, InDoubt, NeverCreated, Submission, connect_batches
from fanout.records.messages import Ending, Failure, Fault, Message, Reply, Request
from tests.models.sdk_types import problems

KINDS = {
    "chat": CompletionCreateParamsNonStreaming,
    "responses": ResponseCreateParamsNonStreaming,
    "messages": MessageCreateParamsNonStreaming,
}
LONG_AGO = 3600
shapes = pytest.mark.parametrize("api", ["chat", "messages"])


def endpoint_at(url, api, name="test", **settings):
    usual = {"base_url": url, "price": "1,2", "context_window": 8000, "tier": "batch"}
    return resolve(Model(name, api=api, **usual | settings))


@pytest.fixture
def batches(provider, api):
    return connect_batches(endpoint_at(provider.url, api))


def lines_of(batches, count=4, word="Question"):
    requests = (Request((Message("user", f"{word} {n}"),), 50) for n in range(count))
    return [batches.line(f"c{n}", request) for n, request in enumerate(requests)]


async def submit(batches, lines):
    return await batches.create(await batches.prepare(lines), lines)


async def collect(batches, id):
    async with aclosing(batches.results(await batches.poll(id))) as results:
        return {line: got async for line, got in results}


def booked(provider, api, outcomes):
    endpoint = endpoint_at(provider.url, api)
    costs = (endpoint.price_to_book(got).cost(got.usage) for got in outcomes.values() if got.usage)
    return Decimal(sum(costs)).scaleb(-9)


def on(step, *faults):
    """A batch script that answers this step with each fault in turn."""
    left = list(faults)
    return lambda asked: left.pop(0) if asked == step and left else None


async def lose_creation(provider, batches, fault):
    lines = lines_of(batches)
    submission = await batches.prepare(lines)
    provider.batch_script = on("create", fault)
    with pytest.raises(BatchError) as raised:
        await batches.create(submission, lines)
    assert raised.value.failure.maybe_billed
    return codec.load(Submission, codec.dump(submission)), lines


@pytest.mark.parametrize("api", KINDS)
async def test_a_batch_gives_each_line_its_reply_at_half_the_price(provider, api):
    provider.script = lambda call: f"Re:\u2028{call.last}"
    name = "anthropic:claude-opus-5" if api == "messages" else "openai:gpt-6-luna"
    batches = connect_batches(endpoint_at(provider.url, api, name, stream=True))
    created = await submit(batches, lines_of(batches, word="Frage ü"))
    outcomes = await collect(batches, created.id)

    assert not created.ended
    texts = {id: got.message.text for id, got in outcomes.items()}
    assert texts == {f"c{n}": f"Re:\u2028Frage ü {n}" for n in range(4)}
    live = Decimal(provider.input_tokens + 2 * provider.output_tokens).scaleb(-6)
    assert booked(provider, api, outcomes) == provider.bill == live / 2
    assert [problem for call in provider.calls for problem in problems(call.body, KINDS[api])] == []
    assert await collect(batches, created.id) == outcomes


@shapes
async def test_a_line_that_fails_is_judged_like_a_live_call_and_spares_the_rest(api):
    answers = [testing.Fault(500), testing.Fault(400), testing.Reply(refusal="No."), "word " * 99]
    with testing.Provider(answers, context_window=200) as provider:
        batches = connect_batches(endpoint_at(provider.url, api))
        long = batches.line("long", Request((Message("user", "word " * 999),), 50))
        outcomes = await collect(batches, (await submit(batches, [*lines_of(batches), long])).id)
    ends = {id: got.ending if isinstance(got, Reply) else got.fault for id, got in outcomes.items()}
    assert ends == {
        "c0": Fault.TRANSIENT,
        "c1": Fault.REJECTED,
        "c2": Ending.REFUSED,
        "c3": Ending.LENGTH,
        "long": Fault.TOO_LONG,
    }
    assert not any(outcomes[id].billable for id in ("c0", "c1", "long"))
    assert booked(provider, api, outcomes) == provider.bill


@shapes
@pytest.mark.parametrize("ending", ["expire", "cancel"])
async def test_a_batch_that_ends_early_bills_what_was_run(provider, batches, api, ending):
    provider.hold_batches = True
    created = await submit(batches, lines_of(batches))
    provider.batches[0].advance(1)
    running = await batches.poll(created.id)
    assert (running.ended, running.succeeded) == (False, 1 if api == "chat" else 0)
    if ending == "expire":
        provider.batches[0].expire()
    else:
        assert not (await batches.cancel(created.id)).ended

    outcomes = await collect(batches, created.id)
    unrun = {id for id, got in outcomes.items() if isinstance(got, Failure) and not got.billable}
    assert unrun == {"c1", "c2", "c3"} and {outcomes[id].fault for id in unrun} == {Fault.NOT_RUN}
    assert booked(provider, api, outcomes) == provider.bill > 0
    assert (await batches.cancel(created.id)).ended


@pytest.mark.parametrize("api", ["chat"])
@pytest.mark.parametrize(
    ("code", "fault"),
    [("token_limit_exceeded", Fault.RATE_LIMITED), ("model_not_found", Fault.FATAL)],
)
async def test_a_batch_that_is_turned_down_whole_says_why(provider, batches, code, fault):
    provider.hold_batches = True
    created = await submit(batches, lines_of(batches))
    provider.batches[0].fail(code)
    batch = await batches.poll(created.id)
    assert (batch.ended, batch.failure.fault, batch.failure.billable) == (True, fault, False)
    assert await collect(batches, batch.id) == {}


@shapes
@pytest.mark.parametrize(
    "fault",
    [testing.Fault.drop(), testing.Fault(502, billed=True), testing.Fault(200, "?", billed=True)],
    ids=["drop", "502", "garbled"],
)
async def test_a_batch_whose_answer_was_lost_is_found_among_others(provider, batches, api, fault):
    await submit(batches, lines_of(batches, word="Earlier"))
    submission, _ = await lose_creation(provider, batches, fault)
    await submit(batches, lines_of(batches, word="Later"))
    found = await connect_batches(endpoint_at(provider.url, api)).find(submission, quiet_for=0)
    assert found.id == provider.batches[1].id
    assert set(provider.submitted.values()) == {1}


@shapes
async def test_a_creation_that_is_cancelled_is_sent_once_and_found(provider, batches):
    lines = lines_of(batches)
    submission = await batches.prepare(lines)
    provider.batch_script = on("create", testing.Fault.hang())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(batches.create, submission, lines)
        while not provider.batches:  # noqa: ASYNC110
            await trio.sleep(0.005)
        nursery.cancel_scope.cancel()
    assert (await batches.find(submission, quiet_for=0)).id == provider.batches[0].id
    assert len(provider.batches) == 1


@shapes
@pytest.mark.parametrize("fault", [testing.Fault.drop(billed=False), testing.Fault(500)])
async def test_a_request_that_was_lost_is_absent_only_if_it_can_no_longer_arrive(
    provider, batches, fault, api
):
    await submit(batches, lines_of(batches, word="Earlier"))
    submission, lines = await lose_creation(provider, batches, fault)
    await submit(batches, lines_of(batches, word="Later"))
    assert (await batches.find(submission, quiet_for=1)).passing
    found = await batches.find(submission, quiet_for=LONG_AGO)
    if api == "messages":
        assert found == InDoubt(found.reason, passing=False)
        return
    assert found == NeverCreated()
    with pytest.raises(BatchError):
        await batches.create(submission, lines)
    assert len(provider.batches) == 2


@pytest.mark.parametrize("api", ["chat"])
@pytest.mark.parametrize("status", [403, 404])
async def test_a_batch_whose_file_cannot_be_withdrawn_is_in_doubt(provider, batches, status):
    submission, _ = await lose_creation(provider, batches, testing.Fault(500))
    provider.batch_script = on("delete", testing.Fault(status))
    assert not (await batches.find(submission, quiet_for=LONG_AGO)).passing


@shapes
async def test_the_search_goes_past_the_first_page(provider, batches):
    submission, _ = await lose_creation(provider, batches, testing.Fault.drop())
    one = lines_of(batches, 1)
    other = await batches.prepare(one)
    for _ in range(101):
        await batches.create(other, one)
    assert (await batches.find(submission, quiet_for=LONG_AGO)).id == provider.batches[0].id


@pytest.mark.parametrize("api", ["messages"])
async def test_anthropics_lost_batch_is_in_doubt_until_it_ends(provider, batches):
    provider.hold_batches = True
    await submit(batches, lines_of(batches, word="Earlier"))
    submission, _ = await lose_creation(provider, batches, testing.Fault.drop())
    own = await submit(batches, lines_of(batches, word="Ours too"))
    await submit(batches, lines_of(batches, 3, word="Smaller"))
    lost = provider.batches[1]

    doubt = await batches.find(submission, quiet_for=LONG_AGO, known={own.id})
    assert doubt == InDoubt(doubt.reason, passing=True, candidates=(lost.id,))
    lost.finish()
    provider.batch_script = on("results", testing.Fault(404))
    gone = await batches.find(submission, quiet_for=LONG_AGO, known={own.id})
    assert gone == InDoubt(gone.reason, passing=False, candidates=(lost.id,))
    assert (await batches.find(submission, quiet_for=LONG_AGO)).id == lost.id


@pytest.mark.parametrize("api", ["chat"])
async def test_a_list_proves_absence_only_when_it_was_read_far_enough(provider, batches):
    def page(*times, file="other", **more):
        jobs = [{"id": f"b{t}", "status": "completed", "created_at": t} for t in times]
        return testing.Fault(200, {"data": [job | {"input_file_id": file} for job in jobs], **more})

    async def found(*pages):
        provider.batch_script = on("list", *pages)
        return await batches.find(Submission("n", 1, file, 9000), quiet_for=LONG_AGO)

    file = (await batches.prepare(lines_of(batches))).anchor
    ours, old = page(9001, file=file), page(9500, 1000, has_more=True)
    assert await found(old, old, ours) == NeverCreated()
    file = (await batches.prepare(lines_of(batches))).anchor
    ours = page(9001, file=file)
    assert (await found(old, ours)).id == "b9001"  # it arrived just before its file was withdrawn
    assert (await found(page(1000, 2000, has_more=True), ours)).id == "b9001"
    assert (await found(page(9600, 9500, paging={"next_cursor": "2"}), ours)).id == "b9001"
    assert not (await found(page(has_more=True))).passing
    with pytest.raises(BatchError):
        await found(testing.Fault(200, {"data": [{"id": "unreadable"}]}))


@shapes
async def test_a_creation_that_provably_failed_says_so(provider, batches, api):
    lines = lines_of(batches)
    submission = await batches.prepare(lines)
    full = {"error": {"code": "token_limit_exceeded", "message": "The queue is full."}}
    for fault, expected in [
        (testing.Fault(429), Fault.RATE_LIMITED),
        (testing.Fault(400, full), Fault.RATE_LIMITED),
        (testing.Fault(401), Fault.FATAL),
    ]:
        provider.batch_script = on("create", fault)
        with pytest.raises(BatchError) as raised:
            await batches.create(submission, lines)
        assert (raised.value.failure.fault, raised.value.failure.billable) == (expected, False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = connect_batches(endpoint_at(f"http://127.0.0.1:{closed.getsockname()[1]}", api))
        with pytest.raises(BatchError) as raised:
            await away.create(submission, lines)
    assert raised.value.failure == Failure(Fault.UNREACHABLE, str(raised.value))
    assert provider.batches == []


@shapes
@pytest.mark.parametrize(
    "fault", [testing.Fault(200, ""), testing.Fault(200, '{"custom_id": "c0'), testing.Fault.drop()]
)
async def test_results_that_are_short_never_pass_for_lines_that_were_not_run(
    provider, batches, fault
):
    created = await submit(batches, lines_of(batches))
    provider.batch_script = on("results", fault)
    with pytest.raises(BatchError) as raised:
        await collect(batches, created.id)
    assert (raised.value.failure.fault, raised.value.failure.billable) == (Fault.TRANSIENT, False)
    assert len(await collect(batches, created.id)) == 4


@pytest.mark.parametrize("api", ["chat"])
async def test_a_line_that_shows_what_the_host_demands_passes_in_the_next_batch(provider, api):
    unknown = testing.Fault(400, {"error": {"message": "Unknown parameter: prompt_cache_options"}})
    provider.script = lambda call: unknown if "prompt_cache_options" in call.body else "Yes"
    batches = connect_batches(endpoint_at(provider.url, api, "azure:gpt-6-luna"))
    first = await collect(batches, (await submit(batches, lines_of(batches, 1))).id)
    second = await collect(batches, (await submit(batches, lines_of(batches, 1))).id)
    assert (first["c0"].fault, second["c0"].message.text) == (Fault.TRANSIENT, "Yes")


@shapes
async def test_a_key_in_the_address_reaches_no_log_and_no_error(provider, api, caplog):
    caplog.set_level("INFO")
    batches = connect_batches(endpoint_at(f"{provider.url}?key=open-sesame", api))
    provider.batch_script = on("poll", testing.Fault(500, "No luck with open-sesame"))
    created = await submit(batches, lines_of(batches))
    with pytest.raises(BatchError, match="No luck") as raised:
        await batches.poll(created.id)
    assert "sesame" not in f"{raised.value}{caplog.text}"


@shapes
async def test_lines_are_split_within_the_limits(provider, batches):
    lines = lines_of(batches, 7)
    huge = batches.line("huge", Request((Message("user", "word " * 999),), 50))
    batches.limits = replace(batches.limits, lines=3, size=2000)
    groups = list(batches.split([*lines[:4], huge, *lines[4:]]))
    assert groups == [lines[:3], lines[3:4], [huge], lines[4:]]
    with pytest.raises(BatchError) as raised:
        await batches.prepare([huge])
    assert raised.value.failure.fault is Fault.TOO_LONG


@shapes
async def test_what_is_discarded_is_gone_and_an_unknown_batch_is_fatal(provider, batches):
    lines = lines_of(batches)
    submission = await batches.prepare(lines)
    batch = await batches.poll((await batches.create(submission, lines)).id)
    await batches.discard(submission, batch)
    await batches.discard(submission, batch)
    with pytest.raises(BatchError, match="no such batch") as raised:
        await collect(batches, batch.id)
    assert raised.value.failure.fault is Fault.FATAL


async def test_each_provider_gets_its_route_its_key_and_its_project(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "for-azure")
    dated = provider.url.replace("/v1", "/openai/deployments/ours?api-version=2025-04-01-preview")
    for name, url in (("openai:m", provider.url), ("azure:ours", dated)):
        batches = connect_batches(endpoint_at(url, "chat", name))
        await collect(batches, (await submit(batches, lines_of(batches, 1))).id)
    openai, azure = provider.calls
    assert (openai.headers["openai-project"], "service_tier" in openai.body) == ("proj_1", False)
    assert (azure.path, azure.headers["api-key"]) == ("/openai/batches", "for-azure")
    assert "for-openai" not in str(azure.headers) and "proj_1" not in str(azure.headers)


def replaying(provider, exchanges):
    """Answer with each recorded reply in turn. The recordings have no listing."""
    replies = [testing.Fault(each["status"], each["reply"]) for each in exchanges]
    provider.batch_script = lambda step: None if step == "list" else replies.pop(0)
    return replies


@pytest.mark.parametrize(
    ("seller", "api", "usages"),
    [
        ("openai", "responses", [Usage(18, 109, reasoning=64), Usage(18, 115, reasoning=64)]),
        ("anthropic", "messages", [Usage(20, 5), Usage(19, 4)]),
    ],
)
async def test_a_recorded_batch_is_billed_to_the_token(provider, batches, recorded, seller, usages):
    left = replaying(provider, recorded(seller, "batch"))
    batch = await submit(batches, lines_of(batches, 2))
    while not batch.ended:
        batch = await batches.poll(batch.id)
    async with aclosing(batches.results(batch)) as results:
        got = [(id, it.message.text, it.usage, it.tier) async for id, it in results]
    assert got == [("0", "4", usages[0], "batch"), ("1", "Jupiter", usages[1], "batch")]
    assert left == []


@pytest.mark.parametrize("api", ["messages"])
async def test_a_recorded_cancellation_is_not_yet_an_end(provider, batches, recorded):
    replaying(provider, recorded("anthropic", "batch_cancelled"))
    batch = await batches.cancel((await submit(batches, lines_of(batches, 1))).id)
    assert (batch.state, batch.ended) == ("canceling", False)


@pytest.mark.parametrize("api", ["chat"])
async def test_an_error_file_in_azures_shape_is_read(provider, batches):
    created = await submit(batches, lines_of(batches, 1))
    batch = replace(await batches.poll(created.id), succeeded=0)
    filtered = {"response": {"status_code": 400, "body": ""}, "error": {"code": "content_filter"}}
    late = {"response": None, "error": {"code": "request_timeout"}}
    rows = (json.dumps({"custom_id": id, **row}) for id, row in (("a", filtered), ("b", late)))
    provider.batch_script = on("results", testing.Fault(200, "\r\n".join(rows)))
    async with aclosing(batches.results(batch)) as results:
        assert [got.fault async for _, got in results] == [Fault.FILTERED, Fault.TRANSIENT]
