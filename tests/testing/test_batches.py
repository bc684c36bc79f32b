"""Both batch APIs, through the providers' own SDKs with their strict checks on."""

import json

import anthropic
import openai
import pytest

from fanout.testing import Fault, Provider

ASKED = {"model": "test", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello."}]}
STRICT = {"api_key": "k", "max_retries": 0, "_strict_response_validation": True}


@pytest.fixture
def provider():
    with Provider(["Yes.", Fault(500)], hold_batches=True, api_key="k") as provider:
        yield provider


def create(client, ids):
    line = {"method": "POST", "url": "/v1/chat/completions", "body": ASKED}
    content = "\n".join(json.dumps({"custom_id": id, **line}) for id in ids).encode()
    file = client.files.create(file=("lines.jsonl", content), purpose="batch")
    return client.batches.create(
        input_file_id=file.id, endpoint=line["url"], completion_window="24h"
    )


def test_openais_sdk_runs_a_batch_that_expires(provider, http):
    client = openai.OpenAI(base_url=provider.url, http_client=http, **STRICT)
    id = create(client, "abc").id
    assert (client.batches.retrieve(id).status, provider.bill) == ("in_progress", 0)
    provider.batches[0].advance(2)
    provider.batches[0].expire()
    [batch] = client.batches.list()
    output, errors = (
        [json.loads(row) for row in client.files.content(file).text.splitlines()]
        for file in (batch.output_file_id, batch.error_file_id)
    )
    assert (batch.status, batch.request_counts.completed) == ("expired", 1)
    assert [row["custom_id"] for row in output + errors] == ["a", "c", "b"]
    assert errors[0]["error"]["code"] == "batch_expired"
    assert (provider.submitted, provider.requests) == ({"Hello.": 3}, 2)


def test_anthropics_sdk_runs_a_batch_that_is_cancelled(provider):
    with anthropic.Anthropic(base_url=provider.url.removesuffix("/v1"), **STRICT) as client:
        batches = client.messages.batches
        id = batches.create(requests=[{"custom_id": id, "params": ASKED} for id in "abc"]).id
        provider.batches[0].advance(2)
        assert batches.cancel(id).processing_status == "canceling"
        [batch] = batches.list()
        results = {each.custom_id: each.result for each in batches.results(id)}
    assert (batch.processing_status, batch.request_counts.canceled) == ("ended", 1)
    assert [results[id].type for id in "abc"] == ["succeeded", "errored", "canceled"]
    assert results["a"].message.usage.service_tier == "batch"


def test_a_batch_script_can_finish_a_batch_on_a_poll(provider, http):
    client = openai.OpenAI(base_url=provider.url, http_client=http, **STRICT)
    provider.batch_script = lambda step: provider.batches[0].finish() if step == "poll" else None
    id = create(client, "a").id
    assert [client.batches.retrieve(id).status for _ in range(2)] == ["in_progress", "completed"]


def test_repeated_ids_and_a_wrong_key_are_refused(provider, http):
    client = openai.OpenAI(base_url=provider.url, http_client=http, **STRICT)
    with pytest.raises(openai.BadRequestError):
        create(client, "aa")
    with pytest.raises(openai.AuthenticationError):
        create(client.with_options(api_key="other"), "a")
    assert provider.batches == []
