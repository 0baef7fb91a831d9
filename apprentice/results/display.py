"""A result as a DataFrame, and as HTML for a notebook or the report."""

import html
from typing import TYPE_CHECKING

from apprentice.arrays import Vector
from apprentice.results import text
from apprentice.results.verdict import words

if TYPE_CHECKING:
    import pandas as pd

    from apprentice.results.result import Result


def by_feature(result: "Result") -> dict[str, Vector]:
    """The numbers of the DataFrame, and of the command line's JSON."""
    c = result.comparison
    return {
        "expert": c.expert, "apprentice": c.apprentice, "advantage": c.advantage,
        "error": c.error, "at_least": c.proven, "unit": c.units,
    }  # fmt: skip


def frame(result: "Result") -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(by_feature(result), pd.Index(result.feature_names, name="feature"))


def notebook(result: "Result") -> str:
    # The classes keep MathJax 2 and 3 from reading the text between two dollars as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{as_html(words(result).verdict)}</b></p>'
        f"{table_html(result)}<p>{text.figures(result)}</p>{notes_html(result)}</div>"
    )


def table_html(result: "Result") -> str:
    columns, more = text.columns(result)
    head = "".join(f'<th scope="col">{title or "±"}</th>' for title in columns)
    body = "".join(
        f'<tr><th scope="row">{as_html(name)}</th>'
        f"<td>{'</td><td>'.join(cell.removeprefix('± ') for cell in cells)}</td></tr>"
        for name, *cells in zip(*columns.values(), strict=True)
    )
    caption = " ".join(filter(None, [more and f"{more}.", text.KEY * ("" in columns)]))
    caption = caption and f'<caption style="caption-side: bottom">{as_html(caption)}</caption>'
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def notes_html(result: "Result") -> str:
    return f"<ul>{''.join(f'<li>{as_html(note)}</li>' for note in words(result).notes)}</ul>"


def as_html(plain: str) -> str:
    return html.escape(text.escaped(plain))
