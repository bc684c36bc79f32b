"""The three jobs at their real size, with a model that knows the labels and slips on 1 in 200."""

import csv
import json
import re
from collections import Counter
from decimal import Decimal

import pytest

from fanout import Coordinator
from fanout.stages import Count, Extract, Keep
from fanout.testing import Provider
from tests.pipeline.labeller import asked, counted, knowing, records

SLIPS = 1 / 200


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("structured", [False, True])
def test_4000_tickets_get_their_intents_for_half_a_dollar(shared_data, model_for, structured):
    labels = {each["id"]: each["intent"] for each in table(shared_data / "tickets/labels.csv")}
    known = {t["text"].strip(): labels[t["id"]] for t in table(shared_data / "tickets/tickets.csv")}
    schema = {"properties": {"intent": {"enum": sorted(set(labels.values()))}}}
    script = knowing(lambda text, _: {"intent": known[text]}, slips=SLIPS)
    with Provider(script, price=("1", "4")) as provider:
        model = model_for(
            provider, price="1,4", context_window=128_000, structured_output=structured
        )
        report = Coordinator(model).run_sync(
            "What do customers want?",
            documents=shared_data / "tickets/tickets.csv",
            text_columns="text",
            stages=[Extract(schema), Count(by="intent")],
            budget="0.50",
        )
    assert report.status == "complete"
    assert counted(report, "intent") == Counter(labels.values())
    assert provider.requests <= 150 and provider.bill <= Decimal("0.50")


def test_850_papers_are_screened_and_only_the_kept_are_extracted_from(
    shared_data, provider, coordinator
):
    labels = {each["id"]: each["included"] for each in table(shared_data / "papers/labels.csv")}
    papers = table(shared_data / "papers/papers.csv")
    wanted = {p["title"].strip() for p in papers if labels[p["id"]] == "1"}

    def title(text):
        return text.partition("\nabstract: ")[0].removeprefix("title: ").replace("<\\", "<")

    def cells(text, call):
        if '"keep_why"' in call.system:
            return {"keep": "yes" if title(text) in wanted else "no", "keep_why": "by its title"}
        return {"rats": " rat" in text}

    provider.script = knowing(cells, slips=SLIPS)
    report = coordinator.run_sync(
        "Which treatments worked?",
        documents=shared_data / "papers/papers.csv",
        text_columns=["title", "abstract"],
        id_column="id",
        stages=[
            Keep("Is this a primary study of an animal model of depression?"),
            Extract({"properties": {"rats": {"type": "boolean"}}}),
        ],
    )
    kept = {row["id"] for row in report.rows() if row["status"] == "trusted"}
    assert (report.status, kept) == ("complete", {id for id in labels if labels[id] == "1"})
    assert set(map(title, asked(provider, '"rats"'))) == wanted


@pytest.mark.parametrize("context", [8000, 128_000])
def test_61_contracts_get_17_columns_whose_quotes_lead_to_the_labelled_spans(
    shared_data, provider, model_for, context
):
    folder = shared_data / "contracts"
    texts = {path.name: path.read_bytes().decode() for path in (folder / "documents").iterdir()}
    lines = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    labels = {(each["file"], each["hypothesis"]): each for each in lines}
    columns = list(dict.fromkeys(column for _, column in labels))

    def plain(text):
        return re.sub(r"\W+", "", text)

    def spans(name, column):
        """Longest first. Those that touch are joined, since some are a bare "2.1"."""
        joined = []
        for start, end in sorted(labels[name, column]["spans"]):
            touches = joined and not texts[name][joined[-1][1] : start].strip(" ")
            joined[len(joined) - bool(touches) :] = [(joined[-1][0] if touches else start, end)]
        return sorted((texts[name][start:end] for start, end in joined), key=len, reverse=True)

    def cells(text, call):
        named = re.search(r'<document name="([^"]+)"', call.prompt)
        shown = plain(text)
        name = (
            named[1]
            if named
            else next(
                n
                for n in texts
                if plain(texts[n])[:300] in shown and len(plain(texts[n])) < 1.1 * len(shown)
            )
        )
        found = {c: next((s for s in spans(name, c) if plain(s) in shown), None) for c in columns}
        quotes = {column: quote for column, quote in found.items() if quote}
        return {c: labels[name, c]["label"] == "Entailment" for c in quotes} | {"_quotes": quotes}

    packs = knowing(cells, slips=SLIPS)

    def script(call):
        if records(call):
            return packs(call)
        whole = f"FIELDS {json.dumps(cells(call.said_by('user')[0], call))}"
        return whole.removeprefix("".join(call.said_by("assistant")))  # it goes on after a cut

    provider.script = script
    schema = {"properties": {column: {"type": "boolean"} for column in columns}}
    report = Coordinator(model_for(provider, context_window=context)).run_sync(
        "What do they say?", documents=folder / "documents", stages=[Extract(schema)], budget=5
    )
    assert report.status == "complete", [task.note for task in report.tasks if task.reason]
    wrong = []
    for row in report.rows():
        for column in columns:
            label, quote = labels[row["file"], column]["label"], row[f"{column}_quote"]
            value = {"Entailment": True, "Contradiction": False, "NotMentioned": None}[label]
            leads = quote and any(plain(quote) in plain(s) for s in spans(row["file"], column))
            if row[column] is not value or bool(leads) != (value is not None):
                wrong.append((row["file"], column, row[f"{column}_evidence"]))
    # One labelled span stops between "eighteen" and "(18) months", so it is rightly refused.
    assert wrong == [("610.txt", "nda-19", "rejected")], report.dropped
