"""Where providers differ: their routes, their limits, and what they demand of a request."""

import openai
import pytest

from fanout import testing
from fanout.models import Model, resolve
from fanout.records.messages import Ending, Fault, Message, ToolCall

CALL = Message("assistant", calls=(ToolCall("look", "{}", "abcdefghi"),))
TOOL_THEN_USER = ("Find it", CALL, Message("tool", "here", call_id="abcdefghi"), "Now answer.")
CONTINUATION = ("Write", Message("assistant", "The first half"), "Go on.")


def refusal(message):
    return testing.Fault(400, {"error": {"message": message}})


def like_mistral(call):
    roles = [message["role"] for message in call.messages]
    if "tool user" in " ".join(roles):
        return refusal("Unexpected role 'user' after role 'tool'")
    return "Accepted."


def like_deepseek(call):
    turns = [message for message in call.messages if message["role"] == "assistant"]
    if not all(turn.get("reasoning_content") for turn in turns):
        return refusal(
            "The `reasoning_content` in the thinking mode must be passed back to the API."
        )
    return "Accepted."


@pytest.mark.parametrize(
    ("known", "script", "history"),
    [("mistral:m", like_mistral, TOOL_THEN_USER), ("deepseek:m", like_deepseek, CONTINUATION)],
)
async def test_what_a_host_demands_is_known_or_learned_from_a_free_refusal(
    provider, ask, known, script, history
):
    provider.script = script
    assert (await ask(*history, name=known)).message.text == "Accepted."
    assert (await ask(*history)).message.text == "Accepted."
    assert [call.billed for call in provider.calls] == [True, False, True]


async def test_a_refusal_that_mending_does_not_end_is_a_failure(provider, ask):
    provider.script = refusal("Unexpected role 'user' after role 'tool'")
    assert (await ask(*TOOL_THEN_USER)).fault is Fault.REJECTED
    assert provider.requests == 2


async def test_a_deployment_that_takes_no_cache_options_is_asked_without(provider, ask):
    unknown = refusal("prompt_cache_options is not supported on this deployment")
    provider.script = lambda call: unknown if "prompt_cache_options" in call.body else "Yes"
    assert (await ask(name="azure:gpt-5.6-sol")).message.text == "Yes"
    assert provider.requests == 2


@pytest.mark.parametrize(
    ("name", "given", "settings", "path"),
    [
        ("gpt-6-luna", "", {}, "/openai/v1/responses"),
        ("gpt-4.1", "/openai/v1?api-version=preview", {}, "/openai/v1/chat/completions"),
        ("gpt-4.1", "?api-version=2024-10-21", {}, "/openai/deployments/gpt-4.1/chat/completions"),
        ("o3", "?api-version=2024-10-21", {}, "/openai/deployments/o3/chat/completions"),
        ("gpt-6-luna", "/openai?api-version=2025-04-01-preview", {}, "/openai/responses"),
        (
            "gpt-6-luna",
            "/openai/deployments/ours/chat/completions?api-version=2025-04-01-preview",
            {},
            "/openai/deployments/ours/chat/completions",
        ),
        (
            "ours",
            "/openai/deployments/ours?api-version=2025-04-01-preview",
            {"api": "responses"},
            "/openai/responses",
        ),
    ],
)
async def test_azure_is_called_on_the_route_of_its_sdk(provider, ask, name, given, settings, path):
    await ask(name=f"azure:{name}", base_url=provider.url.removesuffix("/v1") + given, **settings)
    assert provider.calls[0].path == path


def test_a_run_with_an_azure_client_resumes_on_the_clients_route():
    client = openai.AsyncAzureOpenAI(
        azure_endpoint="https://a.openai.azure.com", api_key="k", api_version="2024-10-21"
    )
    again = resolve(Model.restore(resolve(Model("o3", client=client)).stored))
    assert again.url("/chat/completions").endswith("/openai/deployments/o3/chat/completions")
    assert (again.api, again.address.query) == ("chat", (("api-version", "2024-10-21"),))


@pytest.mark.parametrize(
    ("name", "thinks"),
    [
        ("anthropic:claude-opus-5", True),
        ("anthropic:claude-haiku-5-5", True),
        ("anthropic:claude-fable-5-2", True),
        ("openrouter:anthropic/claude-sonnet-5", True),
        ("gemini:gemini-flash-latest", True),
        ("anthropic:claude-haiku-4-5", False),
        ("anthropic:claude-3-5-haiku-latest", False),
    ],
)
def test_a_model_that_thinks_unasked_is_a_reasoning_model(name, thinks):
    assert resolve(Model(name)).reasoning is thinks


def test_an_option_that_turns_thinking_on_or_off_counts():
    for name, kind in (("claude-haiku-4-5", "enabled"), ("claude-opus-5", "disabled")):
        model = Model(f"anthropic:{name}", options={"thinking": {"type": kind}})
        assert resolve(model).reasoning is (kind == "enabled")


@pytest.mark.parametrize(
    ("name", "window"),
    [("gpt-5.2", 272_000), ("gpt-6-luna", 922_000), ("gpt-4.1", 1_000_000), ("gpt-4o", 128_000)],
)
def test_a_listed_window_leaves_out_what_only_the_reply_can_use(name, window):
    assert resolve(Model(name)).context_window == window


@pytest.mark.parametrize(
    ("name", "finish", "prompt", "output", "filled"),
    [
        ("test", "length", 50, 1020, False),
        ("test", "length", 50, 500, True),
        ("gemini:m", "length", 50, 500, False),
        ("gemini:m", "length", 7500, 500, True),
        ("mistral:m", "model_length", 50, 1024, True),
    ],
)
async def test_a_length_stop_is_the_cap_unless_the_context_is_full(
    provider, ask, name, finish, prompt, output, filled
):
    usage = {"prompt_tokens": prompt, "completion_tokens": output}
    provider.script = testing.Reply("Half", finish=finish, usage=usage)
    reply = await ask(name=name, cap=1024)
    endpoint = resolve(Model(name, base_url=provider.url, context_window=8000))
    assert (reply.ending, endpoint.context_filled(reply, 1024)) == (Ending.LENGTH, filled)
