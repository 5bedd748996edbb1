"""Ids, numbers, names and votes from the text of their cells."""

import html
import re
from collections.abc import Callable, Iterator

import polars as pl

from aftertaste.files.formats.table import Table
from aftertaste.files.parse.checks import Check
from aftertaste.files.writing import unescape_formulas
from aftertaste.values import MAX_ID_LENGTH

# What database dumps write for NULL. `NA` and `null` can be people's names, so those stay ids.
_NULL = "\\N"
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
_OUT_OF = r"(?:/|out of|of)\s*(?<top>\d+(?:\.\d+)?)|(?<percent>%)"
_SCORE = rf"(?i)^(?<value>{_NUMBER})\s*(?:{_OUT_OF})?\s*(?:stars?|points?|pts|★)?$"
_ENTITY = r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});"
_MAX_VOTES = 2**31 - 1


def unescaped(batch: pl.DataFrame, table: Table, exported: bool) -> pl.DataFrame:
    """Undo what writers of CSV do: our own export's guard against formulas, and a database dump's mark for NULL."""
    text = pl.col(pl.String)
    if not table.spreadsheet:
        return batch
    if exported:
        return batch.with_columns(unescape_formulas(text))
    dumped = any((column == _NULL).any() for column in batch.select(text))
    return batch.with_columns(text.replace(_NULL, None)) if dumped else batch


def id_checks(role: str, table: Table) -> list[Check]:
    cell = pl.col(role)
    # Keeping 9.0072E+15 would make one person of many.
    rounded = cell.str.contains(r"^\d[.,]\d+E\+\d\d$") & table.spreadsheet
    return [
        (cell.is_null(), f"no {role}", pl.lit(None)),
        (cell.str.len_chars() > MAX_ID_LENGTH, f"the {role} id is longer than {MAX_ID_LENGTH} characters", cell),
        (cell.str.contains("\0", literal=True), f"the {role} id holds NUL", cell),
        (rounded, f"a spreadsheet has rounded the {role} id", cell),
    ]


def id_notes(role: str, ids: pl.Series) -> Iterator[str]:
    """Ids are exact, as over HTTP: `aB` and `Ab` may well be two keys. A merge joins two that are not."""
    if not (formatted := ids.filter(ids.str.contains(r"^(?:\d+\.0+|\d{1,3}(?:[,.\s]\d{3})+)$"))).is_empty():
        yield f"Some {role} ids look like formatted numbers, such as {formatted[0]!r}. They are kept as written."
    plain = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    if (alike := plain.is_duplicated()).any():
        first, second = ids.filter(plain == plain.filter(alike)[0]).head(2)
        yield f"Some {role} ids differ only in case or form, such as {first!a} and {second!a}. They stay distinct."


def scores(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The value and, for `13/20` and the like, what it is out of. Both are null where unreadable."""
    value = text.cast(pl.Float64, strict=False)
    top = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    if value.null_count() > text.null_count():
        odd = text.filter(value.is_null()).drop_nulls().unique()
        tidy = (
            odd.str.strip_chars(" '$\u00a0")
            .str.replace_many([",", " ½", "½", "−"], [".", ".5", ".5", "-"])
            .str.normalize("NFKC")
        )
        parts = tidy.str.extract_groups(_SCORE).struct.unnest()
        stars = tidy.str.count_matches("[★⭐]") + tidy.str.ends_with(".5") / 2
        found = parts.select(
            value=pl.coalesce(
                pl.col("value").cast(pl.Float64, strict=False), pl.when(tidy.str.contains("^[★⭐☆]+(.5)?$")).then(stars)
            ),
            top=pl.when(pl.col("percent").is_null()).then(pl.col("top").cast(pl.Float64, strict=False)).otherwise(100),
        )
        value = value.fill_null(text.replace_strict(odd, found["value"], default=None, return_dtype=pl.Float64))
        top = text.replace_strict(odd, found["top"], default=None, return_dtype=pl.Float64)
    unusable = (~value.is_finite() | (top == 0)).fill_null(False)
    return value.set(unusable, None), top.set(unusable, None)


def prose(text: pl.Series, html_entities: bool) -> pl.Series:
    """A name or a review. No database stores NUL."""
    text = text.cast(pl.String).str.replace_all("\0", "", literal=True)
    if html_entities and (coded := text.str.contains(_ENTITY)).any():
        rows = coded.arg_true()
        # Only whole entities: html.unescape would also turn "fish&notes" into "fish¬es".
        decoded = [re.sub(_ENTITY, lambda found: html.unescape(found[0]), cell) for cell in text.gather(rows)]
        text = text.scatter(rows, pl.Series(decoded, dtype=pl.String))
    return text


def label(text: pl.Series, html_entities: bool) -> pl.Series:
    """An accent can be one character or two, and a category must not be split in two by that."""
    return prose(text, html_entities).str.normalize("NFC")


def votes(helpful: pl.Series, total: pl.Series) -> tuple[pl.Series, pl.Series]:
    """From `3/4` or `[3, 4]` in one column, or from a column each."""
    pair = helpful.str.extract_groups(r'^(?:(\d+)\s*(?:/|of)\s*(\d+)|[\[(]"?(\d+)"?,\s*"?(\d+)"?[\])])$').struct

    def count(*texts: pl.Series) -> pl.Series:
        digits = pl.coalesce(*(pl.lit(each) for each in texts)).str.replace_all(r",(\d{3})", "$1")
        number = digits.cast(pl.Float64, strict=False)
        return pl.select(
            pl.when(number.is_between(0, _MAX_VOTES)).then(number).cast(pl.Int32, strict=False)
        ).to_series()

    return count(pair.field("1"), pair.field("3"), helpful), count(pair.field("2"), pair.field("4"), total)


def map_distinct(text: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    distinct = text.drop_nulls().unique()
    converted = pl.Series([convert(cell) for cell in distinct], dtype=pl.String)
    return text.replace_strict(distinct, converted, default=None, return_dtype=pl.String) if len(distinct) else text
