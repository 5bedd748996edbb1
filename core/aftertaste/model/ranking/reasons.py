"""Why an item is on a list, as data and in words."""

from collections.abc import Callable, Sequence
from enum import IntEnum

from aftertaste.model.ranking.query import Ranked


class Reason(IntEnum):
    """The names are part of the API."""

    RATED = 0
    CATEGORY = 1
    TRENDING = 2
    NEW = 3
    POPULAR = 4
    LEVEL = 5
    TASTE = 6
    WELL_RATED = 7
    PEERS = 8
    SIMILAR = 9
    SAME_CATEGORY = 10
    SAME_TASTE = 11
    UNTRIED = 12
    ACTIVITY = 13


_WORDS: dict[int, str] = {
    Reason.RATED: "Because you rated {}",
    Reason.CATEGORY: "Matches your interest in {}",
    Reason.TRENDING: "Trending",
    Reason.NEW: "New here",
    Reason.POPULAR: "Popular",
    Reason.LEVEL: "Suits level {}",
    Reason.TASTE: "Suits your taste",
    Reason.WELL_RATED: "Well rated",
    Reason.PEERS: "Chosen by people like you",
    Reason.SIMILAR: "Rated by people who rated {}",
    Reason.SAME_CATEGORY: "Also in {}",
    Reason.SAME_TASTE: "Appeals to the same tastes as {}",
    Reason.UNTRIED: "Something else to try",
    Reason.ACTIVITY: "In line with your recent activity",
}
ABOUT_AN_ITEM = frozenset({Reason.RATED, Reason.SIMILAR, Reason.SAME_TASTE})
ABOUT_A_CATEGORY = frozenset({Reason.CATEGORY, Reason.SAME_CATEGORY})


def word_reasons(ranked: Ranked, item_name: Callable[[int], str], category_names: Sequence[str]) -> list[str]:
    """One phrase for each listed item."""
    return [
        _WORDS[reason].format(
            item_name(about)
            if reason in ABOUT_AN_ITEM
            else category_names[about]
            if reason in ABOUT_A_CATEGORY
            else about
        )
        for reason, about in zip(ranked.reason.tolist(), ranked.about.tolist(), strict=True)
    ]
