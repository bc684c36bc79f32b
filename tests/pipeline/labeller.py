"""A scripted model that knows each text's cells, and the tables that it is tried on."""

import json
import random
import re

INTENTS = ["late delivery", "wrong item", "refund", "praise"]
SCHEMA = {"properties": {"intent": {"enum": INTENTS}}, "required": ["intent"]}

_RECORD = re.compile(r'<record id="(\d+)">(.*?)</record>', re.DOTALL)


def records(call):
    """The texts of a pack, by their ids."""
    return dict(_RECORD.findall(call.said_by("user")[0]))


def asked(provider, word=""):
    """Every text that a model was shown in a pack, as often as it was."""
    calls = (call for call in provider.calls if word in call.system)
    return [text for call in calls for text in records(call).values()]


def knowing(cells, *, slips=0.0, seed=0):
    """`cells(text, call)` gives a row's. It leaves out or garbles this share of the rows."""
    chance = random.Random(seed)

    def script(call):
        if not (pack := records(call)) or '{"themes"' in call.system:
            return None
        rows = []
        for id, text in pack.items():
            row = {"_id": id, **cells(text, call)}
            if (luck := chance.random()) < slips / 2:
                continue
            rows.append(dict.fromkeys(row, "?") | {"_id": id} if luck < slips else row)
        return json.dumps({"rows": rows})

    return script


def tickets(count, *, distinct=None, seed=0):
    """Each says what it is, so that a script and a test can both tell."""
    chance = random.Random(seed)
    kinds = [chance.choices(INTENTS, (5, 3, 1, 3))[0] for _ in range(distinct or count)]
    numbers = [
        n if distinct is None else int(distinct * chance.random() ** 3) for n in range(count)
    ]
    return [
        {"ticket": f"T{at}", "body": f"Order {n} is about this: {kinds[n]}", "spent": at % 7}
        for at, n in enumerate(numbers)
    ]


def intent_of(text):
    return text.rpartition(": ")[2]


def by_intent(text, call):
    if '"keep_why"' in call.system:
        return {"keep": "no" if intent_of(text) == "praise" else "yes", "keep_why": "it says so"}
    return {"intent": intent_of(text)}


def counted(report, *by):
    [counts] = [each for each in report.counts if each.by == list(by)]
    return {(g.key[0] if len(by) == 1 else tuple(g.key)): g.count for g in counts.groups}
