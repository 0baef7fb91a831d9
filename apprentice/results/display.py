"""A result as a DataFrame, as JSON data, and as HTML for a notebook or the report."""

import html
from typing import TYPE_CHECKING, Any

import numpy as np

from apprentice.arrays import Vector
from apprentice.results import text
from apprentice.results.comparison import Basis, Comparison
from apprentice.results.notes import expert_names, notes
from apprentice.results.verdict import verdict
from apprentice.wording import escaped

if TYPE_CHECKING:
    import pandas as pd


def by_feature(c: Comparison) -> dict[str, Vector]:
    """The printed table's numbers, with nothing rounded."""
    best = c.experts.argmax(axis=0), np.arange(len(c.names))
    table = {
        "expert": c.experts[best], "apprentice": c.apprentice, "advantage": c.advantages[best],
        "error": c.errors[best], "at_least": c.proven.min(axis=0), "unit": c.criterion.units,
    }  # fmt: skip
    if c.basis is Basis.APPROXIMATE:
        table["approximately_at_least"] = c.at_least.min(axis=0)
    if c.measured:
        table["predicted"] = c.run.apprentice - c.criterion.target
    if c.criterion.floored.any():
        table["floor"] = c.criterion.floors
    if c.criterion.floored.any() and c.run.prices is not None:
        table["price"] = c.run.prices
    if len(c.experts) > 1:
        table |= {
            f"expert: {name}": row for name, row in zip(expert_names(c), c.experts, strict=True)
        }
    return table


def frame(c: Comparison) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(by_feature(c), pd.Index(c.names, name="feature"))


def summary(c: Comparison) -> dict[str, Any]:
    """The command line's JSON."""
    columns, found, measured = by_feature(c), verdict(c), None
    if c.measured:
        margin = c.criterion.worst(c.advantages)
        measured = {"source": c.measured.source, "episodes": c.measured.episodes, "margin": margin}
    return {
        "verdict": str(found),
        "outcome": found.kind,
        "basis": c.basis.value,
        "guarantee": c.criterion.worst(c.proven),
        "measured": measured,
        "features": [
            {"name": name} | {title: float(column[i]) for title, column in columns.items()}
            for i, name in enumerate(c.names)
        ],
        "method": c.run.method,
        "margin": c.criterion.margin(c.run.apprentice),
        "upper_bound": c.run.upper_bound,
        "changed": c.run.changed,
        "converged": bool(c.run.converged),
        "rounds": len(c.run.history),
        "notes": list(notes(c)),
    }


def notebook(c: Comparison) -> str:
    # The classes keep MathJax 2 and 3 from reading the text between two dollars as a formula.
    figures = "<br>".join(text.figures(c).splitlines())
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{as_html(str(verdict(c)))}</b></p>'
        f"{table_html(c)}<p>{figures}</p>{notes_html(c)}</div>"
    )


def table_html(c: Comparison) -> str:
    columns, more = text.columns(c)
    head = "".join(f'<th scope="col">{as_html(title or "±")}</th>' for title in columns)
    body = "".join(
        f'<tr><th scope="row">{as_html(name)}</th>'
        f"<td>{'</td><td>'.join(as_html(cell.removeprefix('± ')) for cell in cells)}</td></tr>"
        for name, *cells in zip(*columns.values(), strict=True)
    )
    caption = " ".join(filter(None, [more and f"{more}.", text.key(c)]))
    caption = caption and f'<caption style="caption-side: bottom">{as_html(caption)}</caption>'
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def notes_html(c: Comparison) -> str:
    return f"<ul>{''.join(f'<li>{as_html(note)}</li>' for note in notes(c))}</ul>"


def as_html(plain: str) -> str:
    return html.escape(escaped(plain))
