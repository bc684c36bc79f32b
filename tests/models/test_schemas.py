"""Structured output: what is sent, in which form, and what is left out."""

import json
from typing import Literal

import jsonschema
import pydantic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from fanout import testing
from fanout.models import Model, resolve, schemas
from fanout.records.errors import InputError
from fanout.records.messages import Failure, Fault, Message, Request, ToolSpec
from tests.models.sdk_types import problems

LOCAL = "http://127.0.0.1:9000/v1"
TOOLS = (ToolSpec("look", "Look it up.", {"type": "object", "properties": {}}),)


class Row(pydantic.BaseModel):
    title: str
    keep: Literal["yes", "no"]
    count: int = pydantic.Field(0, ge=0, description="How many.")
    law: str | None = None


class Rows(pydantic.BaseModel):
    rows: list[Row]


class Tree(pydantic.BaseModel):
    branches: list["Tree"]


SCHEMA = Rows.model_json_schema()
ASKED = Request((Message("user", "Hello"),), 100, schema=SCHEMA)


def holding(form):
    return {"type": "object", "properties": {"it": form}, "required": ["it"]}


def test_where_every_property_is_required_an_optional_one_may_be_null():
    row = schemas.fitted(SCHEMA, schemas.OPENAI)["properties"]["rows"]["items"]
    null = {"type": "null"}
    assert row == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "keep": {"type": "string", "enum": ["yes", "no"]},
            "count": {
                "anyOf": [{"type": "integer"}, null],
                "description": 'How many. It must match {"minimum": 0}',
            },
            "law": {"anyOf": [{"type": "string"}, null]},
        },
        "required": ["title", "keep", "count", "law"],
        "additionalProperties": False,
    }
    assert Rows.model_json_schema() == SCHEMA


@pytest.mark.parametrize("grammar", [schemas.OPENAI, schemas.ANTHROPIC])
@pytest.mark.parametrize(
    ("form", "valid", "invalid"),
    [
        ({"type": ["string", "null"], "format": "date"}, [None, "2026-01-02"], [1]),
        ({"enum": ["a", 1, None]}, ["a", 1, None], ["b", 2]),
        ({"const": True}, [True], [False]),
        ({"oneOf": [{"type": "integer"}, holding({"type": "string"})]}, [1, {"it": ""}], [{}]),
        ({"allOf": [{"type": "number"}], "x-combine": "any"}, [1.5], ["1.5"]),
        ({"type": "array", "items": {"type": "boolean"}, "maxItems": 3}, [[], [True]], [[1]]),
    ],
)
def test_a_rewritten_schema_takes_the_same_values(grammar, form, valid, invalid):
    check = jsonschema.Draft202012Validator(schemas.fitted(holding(form), grammar)).is_valid
    assert [check({"it": value}) for value in valid] == [True] * len(valid)
    assert [check({"it": value}) for value in invalid] == [False] * len(invalid)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": {"type": "string"}},
        holding({"type": "object"}),
        holding({"type": "object", "additionalProperties": {"type": "string"}}),
        holding({}),
        holding(True),
        holding({"type": "array"}),
        holding({"enum": [[1]]}),
        holding({"enum": list(range(2000))}),
        holding({"allOf": [holding({"type": "string"}), {"required": ["it"]}]}),
        holding({"$ref": "other.json"}),
        {"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}},
        {"type": "object", "properties": 5},
        Tree.model_json_schema(),
    ],
)
def test_a_schema_that_would_forbid_a_valid_answer_is_not_sent(schema):
    assert schemas.fitted(schema, schemas.OPENAI) is None


@pytest.mark.parametrize(("form", "most"), [({"type": "string"}, 24), ({"enum": ["a", None]}, 16)])
def test_anthropics_limits_on_optional_properties_and_unions_are_kept(form, most):
    def wide(count):
        return {"type": "object", "properties": {f"p{n}": form for n in range(count)}}

    assert schemas.fitted(wide(most), schemas.ANTHROPIC)["required"] == []
    assert schemas.fitted(wide(most + 1), schemas.ANTHROPIC) is None


@pytest.mark.parametrize(
    ("name", "api", "place", "kind"),
    [
        ("openai:gpt-6-luna", "chat", "response_format", CompletionCreateParamsNonStreaming),
        ("openai:gpt-6-luna", "responses", "text", ResponseCreateParamsNonStreaming),
        ("anthropic:claude-opus-5", "messages", "output_config", MessageCreateParamsNonStreaming),
    ],
)
async def test_it_is_sent_in_each_apis_form_and_its_size_bounds_its_tokens(
    provider, ask, name, api, place, kind
):
    settings = {"name": name, "api": api, "reasoning_effort": "low", "sender": "httpx"}
    await ask(tools=TOOLS, **settings)
    await ask(tools=TOOLS, schema=SCHEMA, **settings)
    without, sent = provider.calls
    endpoint = resolve(Model(**settings))
    assert json.dumps(endpoint.schema_for(ASKED)) in json.dumps(sent.body[place])
    assert "low" in json.dumps(sent.body) and problems(sent.body, kind) == []
    assert 0 < sent.input_tokens - without.input_tokens < endpoint.schema_size(ASKED)


def test_the_size_covers_the_prompt_that_anthropic_was_recorded_to_add(recorded):
    [exchange] = recorded("anthropic", "structured_output")
    schema = exchange["request"]["output_config"]["format"]["schema"]
    size = resolve(Model("anthropic:claude-sonnet-4-5")).schema_size(Request((), 9, schema=schema))
    assert size > exchange["reply"]["usage"]["input_tokens"]


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        (Model("gpt-6-luna"), True),
        (Model("gpt-3.5-turbo"), False),
        (Model("gpt-6-luna", structured_output=False), False),
        (Model("gpt-4o", options={"response_format": {"type": "json_object"}}), False),
        (Model("anthropic:claude-haiku-4-5"), True),
        (Model("anthropic:claude-haiku-4-5", api="chat"), False),
        (Model("anthropic:claude-sonnet-4-0"), False),
        (Model("groq:openai/gpt-oss-20b"), True),
        (Model("groq:llama-3.3-70b-versatile"), False),
        (Model("deepseek:deepseek-chat"), False),
        (Model("vllm:m"), True),
        (Model("gpt-6-luna", base_url=LOCAL), False),
        (Model("m", base_url=LOCAL, structured_output=True), True),
        (Model(structured_output=True), False),
    ],
    ids=repr,
)
def test_an_endpoint_says_whether_it_is_sent_also_after_a_resume(model, sent):
    for endpoint in (resolve(model), resolve(Model.restore(resolve(model).stored))):
        assert (endpoint.structured_output, endpoint.schema_size(ASKED) > 0) == (sent, sent)


def test_the_switch_takes_only_true_or_false():
    with pytest.raises(InputError, match="True or False"):
        Model("m", structured_output="no")


async def test_it_is_left_out_for_an_unknown_server_and_beside_tools_that_it_would_stop(
    provider, ask
):
    await ask()
    await ask(schema=SCHEMA)
    await ask(schema=SCHEMA, name="vllm:m", tools=TOOLS)
    plain, unknown, with_tools = (call.body for call in provider.calls)
    assert unknown == plain and "response_format" not in with_tools


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "Unsupported parameter: 'response_format' is not supported with this model."),
        (400, "This response_format type is unavailable now"),
        (400, "output_config.format.schema: Schemas contains too many optional parameters"),
        (500, "Failed to parse grammar"),
    ],
)
async def test_a_refusal_of_the_schema_is_told_apart(provider, ask, status, said):
    provider.script = testing.Fault(status, {"error": {"message": said}})
    got = await ask(schema=SCHEMA, structured_output=True)
    assert got == Failure(Fault.SCHEMA_REFUSED, got.message)
    assert (await ask(schema=SCHEMA)).fault is not Fault.SCHEMA_REFUSED
