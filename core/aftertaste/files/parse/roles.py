"""The roles that columns play, and the names that each goes by."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from aftertaste.files.formats.table import plain_name

ASPECT, ATTRIBUTE = "aspect.", "attribute."


@dataclass(frozen=True)
class Role:
    """`tiers` hold `|`-separated names, best first. Two columns in the best tier that matches are ambiguous."""

    name: str
    tiers: tuple[str, ...]
    required: bool = True
    # Whether ambiguity stops the reading, even though the role could go unfilled. If not, the first name listed wins.
    careful: bool = True
    # If no name fits, a column whose name ends in one of these.
    endings: tuple[str, ...] = ()


def _each(pattern: str, words: str) -> str:
    return "|".join(pattern.format(word) for word in words.split())


def names_in(*tiers: str) -> frozenset[str]:
    return frozenset(plain_name(name) for tier in tiers for name in tier.split("|"))


def vocabulary(roles: Iterable[Role]) -> frozenset[str]:
    return names_in(*(tier for role in roles for tier in role.tiers))


THINGS = (
    "item product movie film beer wine book recipe food game anime business restaurant whisky coffee album song track"
)
PEOPLE = "user usr reviewer member customer rater profile person taster visitor"
MAKERS = "winery brewery brewer distillery producer roaster brand manufacturer maker author artist director"

_ITEM_IDS = _each("{0} id|{0} {0} id|{0} no|{0} number", THINGS)
_ITEM_CODES = ("parent asin", "asin|isbn|sku|iid")
_FILM_CODES = "imdb id|tmdb id"
_ITEM_LINKS = _each("{0} handle|{0} slug|{0} key|{0} code|{0} url", THINGS)
_ITEM_WORDS = _each("{}", THINGS)
_ITEM_NAMES = _each("{0} name|{0} title", THINGS)
_PLAIN_CATEGORIES = "categories|category|genres|genre|" + _each(
    "{0} category|{0} categories|{0} genre|{0} genres", THINGS
)
_CATEGORIES = Role(
    "categories",
    (
        _PLAIN_CATEGORIES,
        "style name|category name|beer style|wine variant|wine variety|wine type|variety|varietal|cuisine|style",
        _each("{0} type|{0} style", THINGS),
    ),
    required=False,
    careful=False,
)
_USER = Role(
    "user",
    (
        _each("{0} id|review {0} id", PEOPLE) + "|uid|user user id|review author id",
        _each("{}", PEOPLE),
        _each("{0} name|review {0} name|{0} username", PEOPLE) + "|user profile name|login|handle|nickname",
        # As often a book's as a review's.
        "author id",
        "review author|review author name|comment author|author|author name",
    ),
    endings=("userid", "username", "reviewerid"),
)
_ITEM = Role("item", (_ITEM_IDS, *_ITEM_CODES, _FILM_CODES, _ITEM_WORDS, _ITEM_NAMES, _ITEM_LINKS, "title"))
_TIME = Role(
    "time",
    (
        "timestamp|unix review time|review time unix|unix time|unix timestamp|rating timestamp|epoch|ts",
        "review time|review date|rating time|rating date|rated at|rated on|reviewed at|date rated|date reviewed",
        "time|date|datetime|time utc|date utc|timestamp utc|timestamp ms",
        "created at|created on|created|date created|posted at|submitted at|submission time|date added|when|day",
        "updated at",
    ),
    required=False,
)
_CLOCK = Role("clock", ("time of day",), required=False)

RATING_ROLES = (
    _USER,
    _ITEM,
    Role(
        "rating",
        (
            "rating|ratings|user rating|your rating|my rating|review rating|overall rating|star rating|rating value",
            "overall|review overall|score|review score|overall score|rating score|points|review points|stars",
        ),
        endings=("reviewerrating", "memberrating", "customerrating"),
    ),
    _TIME,
    Role("name", (_ITEM_NAMES,), required=False, careful=False),
    _CATEGORIES,
    Role(
        "text",
        ("review text|text|review body|review|my review|comment|comments|body|notes",),
        required=False,
        careful=False,
    ),
    Role(
        "helpful",
        ("helpful|review helpfulness|helpfulness|helpfulness numerator|helpful votes|helpful vote",),
        required=False,
        careful=False,
    ),
    Role("votes", ("votes|total votes|helpfulness denominator",), required=False, careful=False),
    Role("aspects", ("aspects",), required=False),
    _CLOCK,
)

EVENT_ROLES = (
    _USER,
    _ITEM,
    Role("kind", ("kind|event kind", "event type|event|event name|action|interaction|interaction type", "type")),
    replace(_TIME, tiers=("event time|event timestamp|event date|occurred at", *_TIME.tiers)),
    Role("list", ("list|list token",), required=False),
    _CLOCK,
)

ITEM_ROLES = (
    Role("item", (_ITEM_IDS, *_ITEM_CODES, "id", _FILM_CODES, _ITEM_WORDS, f"{_ITEM_NAMES}|name|title")),
    Role("name", (f"{_ITEM_NAMES}|name|title|label|{_ITEM_WORDS}",), required=False, careful=False),
    Role("categories", (*_CATEGORIES.tiers, "main category|type|tags"), required=False, careful=False),
    Role("hidden", ("hidden|is hidden",), required=False),
    Role("attributes", ("attributes",), required=False),
)

ASPECTS = ("appearance", "aroma", "feel", "flavor", "flavour", "look", "mouthfeel", "palate", "smell", "taste")

# Columns that say who or what without any doubt. The others are checked against the data.
PLAIN_USERS = names_in(_USER.tiers[0], _each("{} username", PEOPLE), "user|usr|username|login|handle")
PLAIN_ITEMS = names_in(_ITEM_IDS, *_ITEM_CODES, _FILM_CODES, "item")
PLAIN_RATINGS = names_in(RATING_ROLES[2].tiers[0])
AUTHORS = names_in("author|author name|author id")
ITEM_NAMES = names_in(_ITEM_NAMES, _ITEM_WORDS, "title|name") - PLAIN_ITEMS
MAKER = Role("maker", (_each("{0} name", MAKERS), _each("{0}|{0}s", MAKERS)), required=False)

# The headers that `export` writes. Under these alone, an apostrophe before a formula sign is taken off again.
EXPORTED_RATINGS = ["user", "item", "rating", "time", "aspects", "text", "helpful", "votes"]
EXPORTED_ITEMS = ["item", "name", "categories", "hidden", "attributes"]
