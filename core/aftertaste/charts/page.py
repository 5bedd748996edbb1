"""One self-contained HTML page of sentences, figures and tables."""

import base64
import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2
import polars as pl

from aftertaste.charts.assets import STYLE_SOURCE, asset, script, source_hash
from aftertaste.charts.style import Column, Figure
from aftertaste.files.writing import csv_bytes


@dataclass(frozen=True)
class Table:
    """The first `shown` rows are on the page, and all of them in its download."""

    name: str
    columns: Mapping[str, Column]
    shown: int = 30

    @property
    def rows(self) -> list[tuple[object, ...]]:
        return self._frame().rows()

    def csv(self) -> bytes:
        return csv_bytes(self._frame())

    def _frame(self) -> pl.DataFrame:
        frame = pl.DataFrame(dict(self.columns), strict=False)
        return frame.with_columns(pl.col(pl.Float32, pl.Float64).cast(pl.Float64).fill_nan(None).round_sig_figs(7))


@dataclass(frozen=True)
class Verdict:
    """Whether a claim holds on this data, and the evidence."""

    claim: str
    outcome: str
    evidence: str


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str]
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    verdicts: Sequence[Verdict] = ()


def render_page(title: str, intro: str, sections: Sequence[Section]) -> str:
    """The page's own policy lets it run its one script, and fetch nothing."""
    style, code = asset("page.css"), script() + asset("page.js")
    policy = (
        f"default-src 'none'; script-src {source_hash(code)}; style-src {source_hash(style)} {STYLE_SOURCE}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(cell=_for_page, download=_download, slug=_slug)
    page = templates.from_string(asset("page.html"))
    return page.render(title=title, intro=intro, sections=sections, policy=policy, style=style, code=code)


def _for_page(cell: object) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.1f}" if abs(cell) >= 10 else f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _download(table: Table) -> str:
    # Without the byte order mark, Excel misreads names outside ASCII.
    return "data:text/csv;base64," + base64.b64encode(codecs.BOM_UTF8 + table.csv()).decode()


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")
