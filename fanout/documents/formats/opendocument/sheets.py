"""OpenDocument's spreadsheets, which store each value as it is shown."""

from __future__ import annotations

import re

from fanout.documents import trees
from fanout.documents.formats.opendocument import styles
from fanout.documents.formats.opendocument.styles import Look
from fanout.documents.formats.opendocument.text import SHAPES, Text
from fanout.documents.markup import inline
from fanout.documents.markup.blocks import Block, flat
from fanout.documents.markup.paint import WHITE, Paint
from fanout.documents.markup.sheets import UNAPPLIED, Sheet, cell_name
from fanout.documents.trees import Element, attributes, child, integer, name, outermost, value

_COLUMNS, _ROWS = 16384, 1 << 20
_SIGNED = re.compile(r"[-−(▼↓]|\b(?:CR|DR)\b", re.I)
# Only figures leave it in doubt which is the month.
_IN_FIGURES = re.compile(r"\d\d?\W+\d\d?\b[\d\W]*(?:[AP]M)?|\d{4}\W\d\d?\W\d[\d\W]*")


def sheet(table: Element, text: Text) -> Sheet:
    shown = text.styles.of("table", value(table, "", "style-name")).get("display") != "false"
    found = Sheet(value(table, "", "name") or "", not shown)
    applied = (value(rule, "", "apply-style-name") for rule in table.iter("{*}condition"))
    rules = [styles.look(Look(), text.styles.of("table-cell", each)) for each in applied]
    text.gaps += [UNAPPLIED] * any(rule.style.struck for rule in rules)
    # A rule can put a colour behind white text.
    paper = Look(paint=Paint(ground=WHITE * (child(table, "conditional-formats") is None)))
    usual: list[str] = []
    for column in outermost(table, {"table-column"}, {"table-row", "shapes"}):
        given = attributes(column)
        count = min(integer(given.get("number-columns-repeated"), 1), _COLUMNS - len(usual))
        if given.get("visibility", "visible") != "visible":
            found.hidden_columns.update(range(len(usual) + 1, len(usual) + count + 1))
        usual += [given.get("default-cell-style-name", "")] * count
    number = 1
    for row in outermost(table, {"table-row"}, {"shapes"}):
        count = min(integer(value(row, "", "number-rows-repeated"), 1), _ROWS)
        cells = _cells(row, number, usual, found, text, paper)
        for each in range(number, number + count) if cells else ():
            for at, words in cells.items():
                found.put(each, at, words)
            if value(row, "", "visibility") not in (None, "visible"):
                found.hidden_rows.add(each)
        number += count
    for shapes in table.iterchildren("{*}shapes"):
        found.drawn += text.blocks(shapes)
    found.drawn += text.pictures.take()
    return found


def _cells(
    row: Element, number: int, usual: list[str], found: Sheet, text: Text, paper: Look
) -> dict[int, str]:
    cells: dict[int, str] = {}
    column = 1
    for cell in row:
        given = attributes(cell)
        count = min(integer(given.get("number-columns-repeated"), 1), _COLUMNS)
        across, down = (integer(given.get(f"number-{a}-spanned"), 1) for a in ("columns", "rows"))
        if across > 1 or down > 1:
            found.merges.append((number, column, number + down - 1, column + across - 1))
        if (comment := child(cell, "annotation")) is not None:
            found.comments.append((cell_name(number, column), text.comment(comment)))
        style = given.get("style-name") or "".join(usual[column - 1 : column])
        look = styles.look(paper, text.styles.of("table-cell", style))
        blocks: list[Block] = []
        for inner in cell:
            if name(inner) in SHAPES:
                found.drawn += text.block(inner)
            elif name(inner) == "p":
                blocks += text.block(inner, look)
        words, plain = flat(blocks), trees.words(child(cell, "p")).strip()
        if given.get("value-type") == "date" and words and "date-value" in given:
            if _IN_FIGURES.fullmatch(plain):
                moment = given["date-value"].replace("T", " ").removesuffix(" 00:00:00")
                words = inline.render([(moment, look.seen)])
        elif given.get("value", "").startswith("-") and words and _lacks_sign(plain):
            words = inline.render([(f"-{plain}", look.seen)])  # only its colour says so
        elif not words and (stored := given.get("value")):
            words = stored if child(cell, "p") is None else inline.hidden(stored)
        elif not words and "formula" in given and not len(cell) and "value-type" not in given:
            words, found.uncomputed = given["formula"].removeprefix("of:"), found.uncomputed + 1
        cells |= dict.fromkeys(range(column, column + count), words) if words else {}
        column += count
    return cells


def _lacks_sign(shown: str) -> bool:
    return bool(re.search("[1-9]", shown)) and not _SIGNED.search(shown)
