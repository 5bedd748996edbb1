"""The usual names of the columns in ratings files and items files."""

from aftertaste.files.parse.columns import Role

_THINGS = (
    "item product movie film beer wine book recipe food game anime business restaurant whisky coffee album song track"
)
_PEOPLE = "user usr reviewer member customer author rater profile person taster"


def _each(pattern: str, words: str) -> str:
    return "|".join(pattern.format(word) for word in words.split())


_ITEM_IDS = "|".join([_each("{0} id|{0} {0} id|{0} no|{0} number", _THINGS), "asin|isbn|sku|iid"])
_ITEM_WORDS = _each("{}", _THINGS)
_ITEM_NAMES = _each("{0} name|{0} title", _THINGS)
_CATEGORIES = Role(
    "categories",
    (
        "categories|category|genres|genre|" + _each("{0} category|{0} categories|{0} genre|{0} genres", _THINGS),
        "style name|category name|beer style|wine variant|wine variety|wine type|variety|varietal|cuisine|style",
    ),
    required=False,
    careful=False,
)

RATING_ROLES = (
    Role(
        "user",
        (
            _each("{0} id|review {0} id", _PEOPLE) + "|uid|user user id",
            _each("{}", _PEOPLE),
            _each("{0} name|review {0} name", _PEOPLE) + "|user profile name|user user name|login|handle|nickname",
        ),
    ),
    Role("item", (_ITEM_IDS, "parent asin|imdb id|tmdb id", _ITEM_WORDS, _ITEM_NAMES, "title")),
    Role(
        "rating",
        (
            "rating|ratings|user rating|your rating|my rating|review rating|overall rating|star rating|rating value",
            "overall|review overall|score|review score|overall score|rating score|points|review points|stars",
        ),
    ),
    Role(
        "time",
        (
            "timestamp|unix review time|review time unix|unix time|unix timestamp|rating timestamp|epoch|ts",
            "review time|review date|rating time|rating date|rated at|rated on|reviewed at|date rated|date reviewed",
            "time|date|datetime|time utc|date utc|timestamp utc|timestamp ms",
            "created at|created on|created|date created|posted at|submitted at|date added|when|day",
            "updated at",
        ),
    ),
    Role("name", (_ITEM_NAMES,), required=False, careful=False),
    _CATEGORIES,
    Role("text", ("review text|text|review body|review|comment|comments|body|notes",), required=False, careful=False),
    Role(
        "helpful",
        ("helpful|review helpfulness|helpfulness|helpfulness numerator|helpful votes|helpful vote",),
        required=False,
        careful=False,
    ),
    Role("votes", ("votes|total votes|helpfulness denominator",), required=False, careful=False),
    Role("aspects", ("aspects",), required=False),
    Role("clock", ("time of day",), required=False),
)

ASPECTS = ("appearance", "aroma", "feel", "flavor", "flavour", "look", "mouthfeel", "palate", "smell", "taste")

ITEM_ROLES = (
    Role("item", (_ITEM_IDS, "id", "parent asin|imdb id|tmdb id", _ITEM_WORDS, f"{_ITEM_NAMES}|name|title")),
    Role("name", (f"{_ITEM_NAMES}|name|title|label|{_ITEM_WORDS}",), required=False, careful=False),
    Role("categories", (*_CATEGORIES.tiers, "main category|type|tags"), required=False, careful=False),
    Role("hidden", ("hidden|is hidden",), required=False),
)

# The headers that `export` writes. Under these alone, an apostrophe before a formula sign is taken off again.
EXPORTED_RATINGS = ["user", "item", "rating", "time", "aspects", "text", "helpful", "votes"]
EXPORTED_ITEMS = ["item", "name", "categories", "hidden"]
