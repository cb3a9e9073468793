"""The pieces of a self-contained HTML page. Every argument that is not itself Html is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import NewType

from elmedge.reports import Listing
from elmedge_runtime.arrays import Ints

Html = NewType("Html", str)


def page(title: str, subtitle: str, parts: Iterable[Html]) -> bytes:
    template = Template((files("elmedge.reports") / "page.html").read_text("utf-8"))
    text = template.substitute(title=escape(title), subtitle=escape(subtitle), body="\n".join(parts))
    return text.encode(errors="replace")


def card(heading: str, caption: str, content: Html, wide: bool = False) -> Html:
    kind = ' class="wide"' if wide else ""
    return Html(f"<section{kind}><h2>{escape(heading)}</h2><p>{escape(caption)}</p>{content}</section>")


def figures(values: Mapping[str, str]) -> Html:
    items = "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in values.items())
    return Html(f'<dl class="wide">{items}</dl>')


def notices(messages: Sequence[str]) -> Html:
    items = "".join(f"<li>{escape(message)}</li>" for message in messages)
    return Html(f'<ul class="wide">{items}</ul>' if messages else "")


def table(listing: Listing, bars: Sequence[float] = ()) -> Html:
    """With `bars`, each row ends in a bar of that length, from 0 to 1."""

    def cells(tag: str, texts: Sequence[str]) -> str:
        kinds = [' class="number"' if i in listing.right else "" for i in range(len(texts))]
        return "".join(f"<{tag}{kind}>{escape(text)}</{tag}>" for kind, text in zip(kinds, texts, strict=True))

    ends = [f'<td class="bar"><div style="width:{length:.1%}"></div></td>' for length in bars]
    rows = [cells("td", row) + (ends[i] if ends else "") for i, row in enumerate(listing.rows)]
    return _table("", cells("th", listing.header) + ("<th></th>" if ends else ""), rows)


def heat_table(counts: Ints, row_names: Sequence[str], column_names: Sequence[str]) -> Html:
    """A confusion matrix [true, predicted], with each cell shaded by its share of its row."""
    rows = []
    for i, (name, row) in enumerate(zip(row_names, counts.tolist(), strict=True)):
        cells = []
        for j, count in enumerate(row):
            # The root keeps a rare mistake visible.
            shade = (count / max(1, sum(row))) ** 0.5
            kind = ("right" if i == j else "wrong") + (" dark" if shade > 0.7 else "")
            cells.append(f'<td class="{kind}" style="--shade:{shade:.2f}">{count:,}</td>' if count else "<td>·</td>")
        rows.append(f"<th>{escape(name)}</th>{''.join(cells)}")
    header = "<th></th>" + "".join(f"<th><span>{escape(name)}</span></th>" for name in column_names)
    crowded = len(column_names) * max(map(len, column_names)) > 48
    return _table(
        "matrix" + (" upright" if crowded else "") + (" dense" if len(column_names) > 12 else ""), header, rows
    )


def _table(kind: str, header: str, rows: Iterable[str]) -> Html:
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return Html(
        f'<div class="scroll {kind}"><table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>'
    )
