"""Filling the page's templates. Whatever is put into one stays text, unless it is `Markup`."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from fanout.journal import Journal, SqlRow, notes
from fanout.journal.runs import answer_of, settings_of
from fanout.journal.table import table_of
from fanout.records.strategies import STRATEGIES
from fanout.records.text import clip, counted, line, printable
from fanout.rows.counts import SAMPLING_ONLY, in_words
from fanout.rows.schemas import of_each, properties_of
from fanout.views import omissions
from fanout.views.page import directions, prose, sections, timeline
from fanout.views.page.table import TableView
from fanout.views.places import Places
from fanout.views.reading import read_report
from merge import Quote

_HOST = re.compile(r"https?://([\w.-]+)")
_WRAP = re.compile(r"(?<=[\w,])\n(?=[a-z])")  # a line break in the middle of a sentence


def render(journal: Journal, run: SqlRow) -> Iterator[str]:
    """The page, piece by piece. Call it within a snapshot."""
    report, answer = read_report(journal, run["name"]), answer_of(run)
    settings = settings_of(run)
    files, file_count = sections.files(journal, run["id"], report)
    walks, walk_count = sections.walks(journal, run["id"])
    sample = notes.get(journal, run["id"], "sample").get("")
    table = table_of(journal, run)
    left_out = omissions.Omissions(report, table, sample)
    cited = "row" if left_out.noun == "row" else "file"
    has_table = bool(table.columns or report.stages)
    style, script = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    template = _templates().get_template("page.html")
    return template.generate(
        policy=policy,
        style=style,
        script=script,
        report=report,
        money=functools.partial(_money, report.cost.unit),
        place=Places(journal, run["id"], answer.citations if answer else ()).of,
        # Settings and failures also hold addresses, which are not for whoever is sent the page.
        note=functools.partial(_note, _addresses(run)),
        started=datetime.fromtimestamp(run["started"], UTC),
        coordinator_model=settings.coordinator_model.get("name", report.model),
        strategy=STRATEGIES[settings.strategy],
        sample=sample,
        summary=left_out.summary(),
        follows=settings.follows,
        stages=settings.stages,
        fields_of=lambda stage: properties_of(of_each(stage.fields or {})),
        sheet=TableView(table, report.counts, left_out) if has_table else None,
        # Where no model wrote the answer it is the counts, which the page has as bars.
        tallied=bool(answer and report.counts and answer.text.endswith(in_words(report.counts))),
        answer=answer and prose.rendered(answer, cited),
        cited=cited,
        citations=answer.citations if answer else (),
        left_out=left_out.groups,
        gaps=left_out.gaps,
        files=files,
        file_count=file_count,
        reasons=dict.fromkeys(
            [*(why for each in files for why in each.reasons), *(why for why, _ in left_out.gaps)]
        ),
        originals=sections.originals(journal, run["id"]),
        timeline=timeline.timeline(journal, run["id"]),
        planned=sections.planned(journal, run["id"]),
        walks=walks,
        walk_count=walk_count,
    )


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "after": _after,
        "before": _before,
        "clip": clip,
        "counted": counted,
        "dir": directions.direction,
        "duration": _duration,
        "isolated": directions.isolated,
        "json": functools.partial(json.dumps, ensure_ascii=False),
        "line": line,
        "number": "{:,}".format,
        "percent": _percent,
        "unwrapped": functools.partial(_WRAP.sub, " "),
    }
    templates.globals |= {
        "MOST_LISTED": omissions.MOST_LISTED,
        "OUTCOMES": omissions.OUTCOMES,
        "SAMPLING_ONLY": SAMPLING_ONLY,
        "WIDTH": timeline.WIDTH,
    }
    return templates


def _asset(name: str) -> Markup:
    return Markup((resources.files(__package__) / "templates" / name).read_text("utf-8"))


def _hash(asset: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(asset.encode()).digest()).decode()}'"


def _addresses(run: SqlRow) -> re.Pattern[str]:
    """Any URL, since a model may have moved since, and the models' hosts, which errors repeat."""
    objects: list[dict[str, Any]] = []
    for stored in (run["settings"], run["pace"]):  # stages and fallbacks have models too
        json.loads(stored, object_hook=objects.append)
    urls = (url for each in objects if isinstance(url := each.get("base_url"), str))
    hosts = {match[1] for url in urls if (match := _HOST.match(url))}
    # A name with no dot, such as "llm", is also a word.
    bare = [rf"(?<![\w.-]){re.escape(host)}(?::[0-9]+)?(?![\w-])" for host in hosts if "." in host]
    return re.compile("|".join([r"https?://\S*[^\s.,:;)'\"]", *bare]), re.IGNORECASE)


def _note(addresses: re.Pattern[str], text: str, most: int = 500) -> Markup:
    return directions.isolated(clip(addresses.sub("[address]", text), most))


def _before(quote: Quote) -> str:
    return ("…" if quote.start > len(quote.before) else "") + _WRAP.sub(" ", quote.before)


def _after(quote: Quote) -> str:
    return _WRAP.sub(" ", quote.after) + ("" if quote.after[-1:] in ".!?。\n" else "…")


def _money(unit: str, amount: Decimal, digits: int | None = None) -> str:
    """Exact, unless its significant `digits` are limited. Cents are always kept."""
    if unit != "usd":
        return counted(int(amount), "token")
    if digits is not None:
        rounded = round(amount, max(digits - 1 - amount.adjusted(), 2))
        amount = amount if rounded == amount else rounded
    return f"${amount:,f}"


def _percent(share: float) -> str:
    """Never rounded to nothing or to everything."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
