"""One agent in three frameworks, each under a fanout budget. Only its client is ours.

    python examples/own_agents.py pydantic-ai

The frameworks are not fanout's dependencies: install the one that you use.
"""

import sys

from fanout import Context, Coordinator, Task

MODEL = "gpt-6-luna"
INSTRUCTIONS = "Answer briefly. Look up stock before you promise anything."


def stock(part: str) -> str:
    """How many of a part are in stock."""
    return f"There are 12 of {part}."


async def with_pydantic_ai(task: Task, ctx: Context) -> str:
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIResponsesModel(MODEL, provider=OpenAIProvider(openai_client=ctx.openai()))
    agent = Agent(model, instructions=INSTRUCTIONS, tools=[stock])
    return (await agent.run(task.what)).output


async def with_agents_sdk(task: Task, ctx: Context) -> str:
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool

    model = OpenAIResponsesModel(MODEL, ctx.openai())
    agent = Agent("buyer", instructions=INSTRUCTIONS, model=model, tools=[function_tool(stock)])
    # Or it would upload every prompt to OpenAI's tracing, with a client of its own.
    config = RunConfig(tracing_disabled=True)
    return (await Runner.run(agent, task.what, run_config=config)).final_output


async def with_langgraph(task: Task, ctx: Context) -> str:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    client = ctx.openai()
    # It also makes a sync client, which the key that is given here keeps from spending.
    model = ChatOpenAI(
        model=MODEL, root_async_client=client, async_client=client.chat.completions, api_key="none"
    )
    graph = create_agent(model, [stock], system_prompt=INSTRUCTIONS)
    return (await graph.ainvoke({"messages": [("user", task.what)]}))["messages"][-1].text


WORKERS = {
    "pydantic-ai": with_pydantic_ai,
    "agents-sdk": with_agents_sdk,
    "langgraph": with_langgraph,
}

if __name__ == "__main__":
    tasks = [Task(part, f"Can we ship ten {part} today?") for part in ("cases", "batteries")]
    report = Coordinator(MODEL).run_sync(
        "What can we ship?", tasks=tasks, worker=WORKERS[sys.argv[1]], budget="0.20"
    )
    print(f"{report.answer}\n\n{report.status}, for ${report.cost.total}")
    sys.exit(report.status != "complete")
