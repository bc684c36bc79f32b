"""The model that the kept runs talk to. A reply depends only on the request, never on timing.

Like the jobs, it is never changed: the pinned requests are built on its replies.
"""

import json
import re

from fanout.testing import Reply

DECISION = re.compile(r"The team settled [^\n]*\.")
FINDING_ID = re.compile(r"\[f\d+(?:\.\d+)*\]")


def reply(call):
    if '"tasks"' in call.system:
        return plan(call)
    if "fits this schema" in call.system and "FIELDS" not in call.system:
        whole_batch = "the batch" in call.last
        return json.dumps({"euros": 25_000 if whole_batch else 25})
    if "Check the draft" in call.system:
        return "NO CHANGES" if "In short" in call.last else "It needs a summary."
    if "<result" in call.prompt and "<task>" not in call.prompt:
        return merge(call)
    if "secret" in call.prompt:
        return Reply(refusal="I cannot help with that.")
    if call.tools:
        return use_tools(call)
    if "<document" in call.prompt:
        return read(call)
    return f"It is settled, in {len(call.last.split())} words."


def findings(text, most=3):
    quotes = list(dict.fromkeys(DECISION.findall(text)))[:most]
    return "\n".join(f"- {quote.replace('The team', 'They')}\n  > {quote}" for quote in quotes)


def read(call):
    document, first_turn = call.said_by("user")[0], len(call.messages) == 2
    if "garbled" in document and first_turn:
        return "- They chose wood.\n  > The team chose wood for all of it in the end."
    if "recall" in document:
        return "Nothing relevant on price. The battery was recalled in May."
    if "deep" in document and first_turn:
        return Reply(reasoning_tokens=9000)
    if "wordy" in document:
        return findings(document, 9).removeprefix("".join(call.said_by("assistant")))
    text = findings(document) or "NOTHING RELEVANT"
    if "FIELDS" in call.system:
        part = re.search(r"note on the (\w+)", document)[1]
        text += f"\nFIELDS {json.dumps({'part': part, 'points': 2})}"
    return text


def plan(call):
    def task(name, *after):
        what = f"Find the decision on the {name}."
        return {"id": name, "what": what, "done": "it is named", "depends_on": after}

    rounds = {
        0: [task("case"), task("battery", "case")],
        2: [task("keypad", "case"), task("screen")],
    }
    return json.dumps({"tasks": rounds.get(call.prompt.count("<result"), [])})


def merge(call):
    cited = [line for line in call.last.split("<draft>")[0].splitlines() if FINDING_ID.search(line)]
    text = "\n".join(cited[:: len(cited) // 5 + 1]) or "All of it is settled."
    return text + "\nIn short, they agree." * ("<critique>" in call.prompt)


def use_tools(call):
    """It takes the steps of its task in turn. One in text is an answer that comes too early."""
    opening = call.said_by("user")[0]
    if "the list" in opening:
        steps = [
            [("search", {"query": "case"}), ("look_up", {"order": "A"})],
            [("read", {"document": "case.txt"})],
            [("tick", {"item": "find"})],
            "That is done.",
            [("tick", {"item": "price", "note": "25 euros"})],
        ]
    elif "Keep looking" in opening:
        steps = [[("look_up", {"order": "A"})]] * 2
    elif "Refund orders" in opening:
        steps = [[("annotate", {"order": "A"})], *([("refund", {"order": n})] for n in "AB")]
    elif "give up" in opening and "earlier attempt" not in opening:
        steps = [[("annotate", {"order": "A"})], " "]
    elif "search" in call.tools:
        steps = [[("search", {"query": re.search(r"(\w+)\.\n(Done|</task)", opening)[1]})]]
    else:
        steps = []
    turn = len(call.said_by("assistant"))
    if turn >= len(steps):
        return findings("\n".join(call.observations)) or "That is done."
    if isinstance(steps[turn], str):
        return steps[turn]
    return Reply(tools=steps[turn], reasoning_tokens=20 * (call.api == "responses"))
