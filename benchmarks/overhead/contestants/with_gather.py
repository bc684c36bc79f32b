"""What people write by hand: a semaphore, `asyncio.gather`, and check-then-call for a cap."""

from __future__ import annotations

import asyncio
import json
from collections import Counter

from openai import AsyncOpenAI

from benchmarks.overhead.job import KEY, MODEL, PRICE, Job, Outcome, merge_prompt, prompt
from benchmarks.overhead.tickets import SCHEMA


def run(job: Job, documents: dict[str, str]) -> Outcome:
    return asyncio.run(_run(job, documents))


async def _run(job: Job, documents: dict[str, str]) -> Outcome:
    slots, spent = asyncio.Semaphore(job.concurrency), 0.0
    price_in, price_out = (float(price) / 1e6 for price in PRICE)

    async def ask(instructions: str, text: str) -> str | None:
        nonlocal spent
        if job.cap is not None and spent >= float(job.cap):
            return None
        reply = await client.chat.completions.create(
            model=MODEL,
            messages=[
                {"role": "system", "content": instructions},
                {"role": "user", "content": text},
            ],
            max_completion_tokens=job.max_output,
        )
        if usage := reply.usage:
            spent += usage.prompt_tokens * price_in + usage.completion_tokens * price_out
        return reply.choices[0].message.content

    async def work(name: str) -> str | None:
        async with slots:
            return await ask(job.instructions, prompt(name, documents[name]))

    async with AsyncOpenAI(base_url=job.url, api_key=KEY) as client:
        results = [result for result in await asyncio.gather(*map(work, documents)) if result]
        answer = await ask(job.merge_instructions, merge_prompt(results))
    return Outcome(len(results), bool(answer))


def label(job: Job, records: list[dict[str, str]]) -> Outcome:
    return asyncio.run(_label(job, records))


async def _label(job: Job, records: list[dict[str, str]]) -> Outcome:
    slots = asyncio.Semaphore(job.concurrency)
    instructions = f"Label the ticket. Reply with JSON that fits this schema: {json.dumps(SCHEMA)}"

    async def topic(record: dict[str, str]) -> str:
        async with slots:
            reply = await client.chat.completions.create(
                model=MODEL,
                messages=[
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": record["body"]},
                ],
                max_completion_tokens=job.max_output,
            )
        return json.loads(reply.choices[0].message.content or "")["topic"]

    async with AsyncOpenAI(base_url=job.url, api_key=KEY) as client:
        counts = Counter(await asyncio.gather(*map(topic, records)))
    return Outcome(counts.total(), answered=True, counts=dict(counts))
