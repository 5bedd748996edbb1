"""The questions of the paper's section 7 about reviews: do experts write differently, and are they more helpful?"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from aftertaste.charts.style import Column
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Doubles, Levels, Longs, Nums
from aftertaste.store.bulk import Review
from aftertaste_trainer.analyses.estimates import FEWEST_PEOPLE, Estimate, contrast, mean
from aftertaste_trainer.analyses.findings import Claim, Finding

MOST_REVIEWS = 100_000
# Closeness is read from each review's opening alone, so that length does not pass for it.
OPENING_WORDS = 30
MOST_WORDS = 1_000  # of one review, that count toward the vocabulary
DISTINCTIVE_WORDS = 15
REVIEWS_A_PERSON = 20
PRONOUNS = "i me my mine myself we us our ours you your yours yourself he him his she her hers they them their theirs"
# Scripts written without spaces count a character as a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{M}&&[^\p{Han}\p{Hiragana}\p{Katakana}]]+(?:'\p{Latin}+)?"

# Each measure's claim, and whether the claim is that experts have more of it.
MEASURES = {
    "Words": (Claim("Experts write longer reviews.", "Their words a review, minus beginners'"), True),
    "Pronouns per 100 words": (
        Claim("Experts use fewer personal pronouns.", "Beginners' English pronouns per 100 words, minus experts'"),
        False,
    ),
    "Surprise, bits a word": (
        Claim("Experts write closer to the community's language.", "Beginners' bits a word, minus experts'"),
        False,
    ),
    "Share of votes helpful": (
        Claim("Experts' reviews are found more helpful.", "Their share of helpful votes, minus beginners'"),
        True,
    ),
}


@dataclass(frozen=True)
class Reviews:
    """A sample of reviews: each one's row in the timelines and its measures, NaN where it has no text or no votes."""

    row: Longs
    user: Nums
    measures: dict[str, Doubles]
    words: pl.DataFrame  # review, user, word

    @classmethod
    def of(cls, reviews: Iterable[Review], timelines: Timelines) -> Reviews:
        useful = (review for review in reviews if review.text or review.votes)
        # Python hashes integers alike in every process, so the sample is the same each time.
        sample = heapq.nsmallest(MOST_REVIEWS, useful, key=lambda review: hash((review.user, review.item, review.time)))
        keys = {"user": pl.Int32, "item": pl.Int32, "time": pl.Int64}
        frame = pl.DataFrame(sample, keys | {"text": pl.String, "helpful": pl.Int64, "votes": pl.Int64}, orient="row")
        rows = pl.DataFrame({key: getattr(timelines, key) for key in keys}).with_row_index("row")
        frame = frame.join(rows, on=list(keys)).sort("row").with_row_index("review")

        plain = pl.col("text").str.to_lowercase().str.replace_all("<br ?/?>", " ").str.replace_all("’", "'")
        frame = frame.with_columns(word=plain.str.extract_all(_WORD)).drop("text")
        words = frame.select("review", "user", pl.col("word").list.head(MOST_WORDS)).explode("word").drop_nulls("word")
        frame = frame.join(_style(words), on="review", how="left", maintain_order="left")
        length = pl.col("word").list.len()
        measures = frame.select(
            pl.when(length > 0).then(length),
            "pronouns",
            "surprise",
            pl.when(pl.col("votes") > 0).then((pl.col("helpful") / pl.col("votes")).clip(0, 1)),
        ).cast(pl.Float64)
        values = {name: column.to_numpy() for name, column in zip(MEASURES, measures.get_columns(), strict=True)}
        return cls(frame["row"].to_numpy().astype(np.int64), frame["user"].to_numpy(), values, words)


def _style(words: pl.DataFrame) -> pl.DataFrame:
    """Surprise is under the word frequencies of everyone else, or heavy writers would be close to themselves."""
    others = pl.len().over("word") - pl.len().over("word", "user")
    total = pl.len() - pl.len().over("user") + pl.col("word").n_unique()
    return (
        words.with_columns(bits=(total / (others + 1)).log(2))
        .group_by("review")
        .agg(
            pronouns=100 * pl.col("word").str.replace("'.*", "").is_in(PRONOUNS.split()).mean(),
            surprise=pl.col("bits").head(OPENING_WORDS).mean(),
        )
    )


def writing(reviews: Reviews, level: Levels, levels: int) -> Finding:
    """`level` has an entry for each review. The table has a column, and its errors, for each measure with data."""
    title = "Reviews"
    table: dict[str, Column] = {"level": np.arange(1, levels + 1)}
    table["reviews"] = np.bincount(level, minlength=levels + 1)[1:]
    estimates: dict[Claim, Estimate | None] = {}
    compared = []
    for name, (claim, rises) in MEASURES.items():
        values, user = reviews.measures[name], reviews.user
        at = [np.isfinite(values) & (level == number) for number in range(1, levels + 1)]
        enough = [len(np.unique(user[rows])) >= FEWEST_PEOPLE for rows in at]
        if sum(enough) < 2:
            continue
        means = [mean(values[r], user[r]) if ok else (np.nan, np.nan) for r, ok in zip(at, enough, strict=True)]
        table[name], table[f"{name}: standard error"] = np.transpose(means)
        estimates[claim] = contrast(values, user, *((at[-1], at[0]) if rises else (at[0], at[-1])))
        low, high = np.flatnonzero(enough)[[0, -1]]
        compared.append(f"{name}: {means[low][0]:.3g} at level {low + 1} and {means[high][0]:.3g} at level {high + 1}.")
    if not len(level):
        return Finding(title, "These ratings have no review text and no helpfulness votes.")
    if not estimates:
        return Finding(title, f"Too little data: this needs reviews from {FEWEST_PEOPLE} people at each of two levels.")
    surprise = " Less surprise means closer to everyone else's words." if len(reviews.words) else ""
    return Finding(title, f"From {len(level):,} reviews. {' '.join(compared)}{surprise}", table, estimates)


def distinctive_words(reviews: Reviews, level: Levels, levels: int) -> dict[str, Column] | None:
    """Words that experts use far more than beginners do, and the reverse, by the z-score of their log odds.

    A word counts once a review, in a few reviews a person, and needs several people, so nobody's signature appears.
    """
    words = reviews.words.with_columns(level=level[reviews.words["review"].to_numpy()])
    used = words.filter(pl.col("level").is_in([1, levels])).unique()
    used = used.filter(pl.col("review").rank("dense").over("user", "level") <= REVIEWS_A_PERSON)
    counts = used.group_by("word").agg(
        beginners=(pl.col("level") == 1).sum(),
        experts=(pl.col("level") == levels).sum(),
        people=pl.col("user").n_unique(),
    )
    beginners, experts = pl.col("beginners") + 0.5, pl.col("experts") + 0.5
    log_odds = (experts / experts.sum()).log() - (beginners / beginners.sum()).log()
    scored = counts.with_columns(z=log_odds / (1 / experts + 1 / beginners).sqrt()).filter(
        pl.col("z").abs() >= 3, pl.col("people") >= FEWEST_PEOPLE
    )
    sides = [
        scored.filter(sign * pl.col("z") > 0).sort(-pl.col("z").abs(), "word").head(DISTINCTIVE_WORDS)
        for sign in (1, -1)
    ]
    typical = pl.when(pl.col("z") > 0).then(pl.lit("Experts")).otherwise(pl.lit("Beginners")).alias("typical of")
    table = pl.concat(sides).select("word", typical, "beginners", "experts", "z")
    return dict(table.to_dict(as_series=False)) if table.height else None
