"""Whether the columns taken for the user and the item really tell people and items apart, over the whole file."""

import re
import shlex
from collections.abc import Collection, Mapping

import polars as pl

from aftertaste.files.formats.table import plain_name
from aftertaste.files.parse.columns import JOINER, cells_of
from aftertaste.files.parse.doubts import Doubts
from aftertaste.files.parse.roles import (
    AUTHORS,
    ITEM_NAMES,
    MAKER,
    MAKERS,
    PEOPLE,
    PLAIN_RATINGS,
    PLAIN_USERS,
    THINGS,
    vocabulary,
)
from aftertaste.model.kernels.arrays import Longs

# What sites write for a visitor who has no account, or no longer has one.
_NOBODY_NUMBERS = ["0", "-1", "00000000-0000-0000-0000-000000000000"]
_NULLS = ["NULL", "null", "NA", "N/A", "None", "nan", "NaN", "undefined"]
_HEADLINE = r"(?i)^(?:great|good|loved? (?:it|this)|excellent|perfect|very |not |disappoint|\w+ stars?$)"
_NOBODY = (
    r"(?i)^\W*(?:anon(?:ym(?:ous|e|o)?)?|guest|deleted|removed|unknown|(?:a|amazon|verified) (?:customer|buyer))"
    r"(?:[ _](?:user|customer|reviewer|member|account))?\W*$"
)
_PERSON = f"(?:{PEOPLE.replace(' ', '|')}|author|account|buyer|client)"
_PERSON_ID = re.compile(rf".*e?mail(?:address)?|.*{_PERSON}(?:id|uuid|key|no|number|url)")
_PERSON_NAME = re.compile(rf".*{_PERSON}(?:name)?")
_SOME_ID = re.compile(r".*(?:id|key|code|no|number|ur[il]|link|slug)|ean|upc|gtin|t?const")
_THING_ID = re.compile(rf"(?:{THINGS.replace(' ', '|')}).+")
_MAKER = re.compile(
    rf"(?:{THINGS.replace(' ', '|')})?(?:(?:{MAKERS.replace(' ', '|')})(?:s|name|id)?|(?:release)?year)"
)
_MOST_PAIRS = 500_000


class _Pairs:
    """The distinct pairs of two columns, with how often each occurs."""

    def __init__(self, key: pl.Expr, other: pl.Expr, wanted: pl.Expr | bool = True) -> None:
        self._key, self._other, self._wanted = key.cast(pl.String), other.cast(pl.String), wanted
        self.seen = pl.DataFrame(schema={"key": pl.String, "other": pl.String, "len": pl.UInt32})

    def add(self, batch: pl.DataFrame) -> None:
        if self.seen.height < _MOST_PAIRS:
            pairs = batch.filter(self._wanted).select(key=self._key, other=self._other).drop_nulls()
            self.seen = pl.concat([self.seen, pairs.group_by("key", "other").len()]).group_by("key", "other").sum()

    def shared(self, side: str = "key") -> pl.DataFrame:
        """The values on one side that go with several on the other, and with how many; the worst first."""
        counts = self.seen.group_by(side).len().filter(pl.col("len") > 1)
        return counts.sort("len", side, descending=[True, False])


class IdentityCheck:
    """Columns that the user named, or that are plainly named for their role, are trusted."""

    def __init__(self, found: Mapping[str, str], doubts: Doubts) -> None:
        self._doubts, columns = doubts, doubts.table.columns
        self._user, self._item = found.get("user", ""), found.get("item", "")
        free = {column: plain_name(column) for column in columns if column not in (self._user, self._item)}
        self._author: _Pairs | None = None
        self._people: dict[str, _Pairs] = {}
        self._things: dict[str, _Pairs] = {}
        self._display_name = False
        if self._user:
            user = pl.col(self._user).cast(pl.String)
            unchecked = "user" in doubts.given or plain_name(self._user) in PLAIN_USERS
            self._display_name = not unchecked
            if not unchecked and plain_name(self._user) in AUTHORS and self._item:
                self._author = _Pairs(cells_of(self._item, columns), user)
            for column, name in free.items():
                if _PERSON_ID.fullmatch(name) or (unchecked and _PERSON_NAME.fullmatch(name)):
                    witness = pl.col(column).cast(pl.String).str.to_lowercase()
                    self._people[column] = _Pairs(user, witness, user.is_in(_NOBODY_NUMBERS) if unchecked else True)
        if plain_name(self._item) in ITEM_NAMES and "item" not in doubts.given:
            for column, name in free.items():
                if (_SOME_ID.fullmatch(name) and not _PERSON_ID.fullmatch(name)) or _MAKER.fullmatch(name):
                    self._things[column] = _Pairs(pl.col(self._item), pl.col(column))

    def check_first_rows(self, found: Mapping[str, str], rows: pl.DataFrame) -> None:
        """A `title` may be the review's own, and a `score` the item's average."""
        doubts, rating = self._doubts, found.get("rating", "")
        if plain_name(self._item) == "title" and "text" in found and "item" not in doubts.given:
            titles = rows[self._item].cast(pl.String)
            if titles.str.contains(_HEADLINE).sum() > 0.15 * len(titles):
                doubts.about_columns(f"{self._item!r} seems to hold the reviews' own titles.", item="COLUMN")
        if self._item and rating and "rating" not in doubts.given and plain_name(rating) not in PLAIN_RATINGS:
            by_item = rows.group_by(cells_of(self._item, rows.columns).alias("item"))
            each = by_item.agg(rows=pl.len(), values=pl.col(rating).n_unique(), value=pl.col(rating).first())
            each = each.filter(pl.col("rows") >= 3)
            if each.height >= 3 and (each["values"] == 1).all() and each["value"].n_unique() > 1:
                doubts.about_columns(f"{rating!r} is the same on all of an item's rows.", rating="COLUMN")

    def add(self, batch: pl.DataFrame) -> None:
        for pairs in filter(None, [self._author, *self._people.values(), *self._things.values()]):
            pairs.add(batch)

    def check_users(self, users: pl.Series, rows: Longs, anonymous: Collection[str] | None) -> None:
        """`users` are the distinct ids, and `rows` how many each has. `anonymous` is what the user has said."""
        if not self._check_author() and not self._check_names(anonymous or ()) and anonymous is None:
            self._check_nobody(users, pl.Series(rows))

    def _check_author(self) -> bool:
        if not self._author or self._author.seen.height > 1.05 * self._author.seen["key"].n_unique():
            return False
        self._doubts.about_columns(
            f"There seems to be no user column: each item has one {self._user!r}, who would be its maker.",
            user="COLUMN",
        )
        self._doubts.add("If every row is one person's, give their id with --user ID instead.")
        return True

    def _check_names(self, anonymous: Collection[str]) -> bool:
        for column, pairs in self._people.items() if self._display_name else ():
            if (shared := pairs.shared().filter(~pl.col("key").is_in(list(anonymous)))).height:
                name, count = shared.row(0)
                problem = f"The user {name!r} in {self._user!r} stands for {count:,} people in {column!r}."
                self._doubts.about_columns(problem, user=column)
                return True
        return False

    def _check_nobody(self, users: pl.Series, rows: pl.Series) -> None:
        suspects = users.filter(users.str.contains(_NOBODY) & (rows > 1)).to_list()
        witnessed = {key: column for column, pairs in self._people.items() for key in pairs.shared()["key"]}
        for number in users.filter(users.is_in(_NOBODY_NUMBERS)):
            theirs, others = rows.filter(users == number)[0], rows.filter(users != number).sort().tail(1).sum()
            # Where users are numbered from 0, that one is like the rest.
            outsized = (theirs >= 10 and theirs > 5 * others) or (theirs > max(others, 2) and "1" not in users)
            if number in witnessed or (others and outsized) or (number != "0" and theirs > 1):
                suspects.append(number)
        if nulls := (is_null := users.is_in(_NULLS)).sum():
            # NA can be a name, but hardly that of the busiest member by far.
            busiest = rows.filter(~is_null).sort().tail(1).sum()
            suspects += users.filter(is_null & (rows > max(2 * int(busiest), 2)) & (nulls < len(users))).to_list()
        if suspects:
            flags = " ".join(f"--anonymous {shlex.quote(each)}" for each in suspects)
            better = [column for column in witnessed.values() if _PERSON_ID.fullmatch(plain_name(column))]
            instead = (
                f", or tell them apart with {self._doubts.flag} {shlex.quote(f'user={better[0]}')}" if better else ""
            )
            self._doubts.add(
                f"In {self._doubts.table.name}, the user {suspects[0]!r} seems to stand for many people. Leave those"
                f" rows out with {flags}{instead}. If it is one person, say so with --anonymous ''."
            )

    def check_items(self) -> None:
        def rank(column: str) -> tuple[bool, bool]:
            return bool(_MAKER.fullmatch(plain_name(column))), plain_name(column) not in vocabulary([MAKER])

        for column in sorted(self._things, key=rank):
            pairs, name = self._things[column], plain_name(column)
            if (shared := pairs.shared()).is_empty():
                continue
            is_maker = bool(_MAKER.fullmatch(name))
            # An item's id goes with one name, and unlike a row's id it comes round again.
            repeats = (pairs.seen["len"] > 1).sum() > 0.05 * pairs.seen.height
            is_id = pairs.shared("other").is_empty() and (repeats or _THING_ID.fullmatch(name))
            # A column of years may be the ratings' own, and then most items have several.
            if name.endswith("year") and shared.height > max(1, 0.1 * pairs.seen["key"].n_unique()):
                continue
            if is_maker or is_id:
                key, count = shared.row(0)
                problem = f"The item {key!r} in {self._item!r} stands for {count:,} different ones in {column!r}."
                self._doubts.about_columns(problem, item=f"{self._item}{JOINER}{column}" if is_maker else column)
                return
