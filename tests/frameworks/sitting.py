"""`python -m tests.frameworks.sitting FRAMEWORK WAY URL BUDGET`: one sitting of an agent's run.

The streamed agents use the API that the example's do not, and ask for a typed answer.
"""

import contextlib
import json
import os
import sys

import pydantic

from examples.own_agents import MODEL, WORKERS, stock
from fanout import Agent, Model


class Verdict(pydantic.BaseModel):
    answer: str


async def streamed_pydantic_ai(task, ctx):
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=ctx.openai()))
    agent = Agent(
        model, tools=[stock], output_type=NativeOutput(Verdict), model_settings={"thinking": False}
    )
    async with agent.run_stream(task.what) as stream:
        return (await stream.get_output()).answer


async def streamed_agents_sdk(task, ctx):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool

    model = OpenAIChatCompletionsModel(MODEL, ctx.openai())
    agent = Agent("buyer", model=model, tools=[function_tool(stock)], output_type=Verdict)
    result = Runner.run_streamed(agent, task.what)
    async for _ in result.stream_events():
        pass
    return result.final_output.answer


async def streamed_langgraph(task, ctx):
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ProviderStrategy
    from langchain_openai import ChatOpenAI

    client = ctx.openai()
    clients = {"root_async_client": client, "async_client": client.chat.completions}
    model = ChatOpenAI(model=MODEL, api_key="none", use_responses_api=True, **clients)
    graph = create_agent(model, [stock], response_format=ProviderStrategy(Verdict))
    asked = {"messages": [("user", task.what)]}
    events = [each async for each in graph.astream(asked, stream_mode=["messages", "values"])]
    return events[-1][1]["structured_response"].answer


STREAMED = {
    "pydantic-ai": streamed_pydantic_ai,
    "agents-sdk": streamed_agents_sdk,
    "langgraph": streamed_langgraph,
}


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"it tried to reach {host}", file=sys.stderr, flush=True)
        os._exit(1)  # an exception might be swallowed


def main(framework, way, url, budget):
    async def stubborn(task, ctx):
        for _ in range(50):
            with contextlib.suppress(Exception):
                return await WORKERS[framework](task, ctx)
        return "It gave up."

    sys.addaudithook(stay_on_loopback)
    worker = {"plain": WORKERS[framework], "streamed": STREAMED[framework], "stubborn": stubborn}
    model = Model(MODEL, base_url=url, price="1,2", context_window=32_000, reasoning=False)
    report = Agent(model).run_sync("Can we ship?", worker=worker[way], budget=budget, run_id="one")
    print(json.dumps(report.to_json()))


if __name__ == "__main__":
    main(*sys.argv[1:])
