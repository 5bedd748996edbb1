"""What a worker keeps to be quick gives the same as reading everything again."""

import random

import pytest
from sqlalchemy import func, select

from aftertaste.model.data.scale import Scale
from aftertaste.store import census, schema
from aftertaste.store.records import Asked, read_records
from aftertaste.store.results import expire_shown, read_counts, tally_shown
from aftertaste.store.state import set_scale
from aftertaste.store.tokens import Origin, sign, signing_key
from aftertaste.values import DAY, HOUR, now
from aftertaste_service.live import state
from aftertaste_service.live.users import User

USERS, ITEMS = [f"u{n}" for n in range(6)], [f"i{n}" for n in range(5)]


def ordinary_days(site, turns):
    """Yields after each write, of every kind that a site makes."""
    lot, start = random.Random(0), now() - 30 * DAY
    tokens = [sign(signing_key(site.store), Origin(name, 1, name == "email")) for name in ("home", "email")]
    for turn in range(turns):
        user, other, item = *lot.sample(USERS, 2), lot.choice(ITEMS)
        time = start + lot.choice([turn] * 4 + [turn - 1, lot.randrange(turn + 1)]) * 5 * HOUR
        match lot.choice(["shown"] * 10 + ["viewed", "tried", "rate", "rate", "unrate", "hide", "rare"]):
            case "shown":
                site.report(*((user, each, "shown", time, lot.choice(tokens)) for each in lot.sample(ITEMS, 3)))
            case "viewed" | "tried" as kind:
                site.report((user, item, kind, time))
            case "rate":
                site.rate((user, item, lot.randint(1, 5), time))
            case "unrate":
                site.client.delete(f"/users/{user}/ratings/{item}")
            case "hide":
                site.client.delete(f"/users/{user}/events/{item}")
            case _ if turn % 2:
                site.client.post(f"/users/{user}/merge", json={"from": other})
            case _:
                site.client.delete(f"/users/{user}")
        yield turn


def test_reading_only_the_later_showings_gives_the_same_user(empty):
    held, partial = {}, 0
    for _ in ordinary_days(empty, 100):
        asked = [held[user].held() if user in held else Asked(user) for user in USERS]
        afresh = read_records(empty.store, list(map(Asked, USERS)))
        for user, record, whole in zip(USERS, read_records(empty.store, asked), afresh, strict=True):
            partial += bool(record.only_later and record.shown)
            held[user] = User(user, record, held.get(user))
            assert repr(held[user].shown) == repr(whole.shown)
    assert partial or not empty.store.postgres


def test_tallied_results_are_the_same_as_those_counted_afresh(empty):
    def counted():
        return [sorted(read_counts(empty.store, since)) for since in (None, midnight, midnight + 7 * HOUR)]

    def check():
        quick = counted()
        with empty.store.write() as connection:
            connection.execute(schema.users.update().values(tallied=0))
        assert quick == counted()
        list(tally_shown(empty.store))
        assert quick == counted()
        return quick[0]

    midnight = (now() // DAY - 22) * DAY
    for turn in ordinary_days(empty, 100):
        if turn % 10 == 9:
            check()
    token = sign(signing_key(empty.store), Origin("home", 1, False))
    empty.report(*(("u0", "new", kind, midnight + DAY, token) for kind in ("shown", "viewed", "tried")))
    empty.rate(("u0", "new", 5, midnight + 2 * DAY))
    before = check()
    assert any(member.liked for member in before)
    set_scale(empty.store, Scale(1, 20))
    assert check() != before
    assert expire_shown(empty.store, midnight + 35 * DAY)
    check()
    for user in USERS:
        empty.client.delete(f"/users/{user}")
    with empty.store.read() as connection:
        assert connection.execute(schema.shown_tallies.select()).all() == []


def test_the_status_counts_every_write(empty):
    empty.rate(*((f"quiet-{n}", "plain", 3) for n in range(census._BLOCK - 3)))
    rated = schema.ratings.c
    truth = select(func.count(), func.count(rated.user_num.distinct()), func.count(rated.item_num.distinct()))
    empty.rate(("quiet-0", "shared", 3), *((user, item, 3, 0) for user in USERS[::2] for item in ("shared", "i0")))

    def check():
        status = empty.get("status")
        with empty.store.read() as connection:
            assert (status["ratings"], status["users"], status["rated_items"]) == connection.execute(truth).one()

    for user in "u4", "u2", "u0", "quiet-0":
        check()
        empty.client.delete(f"/users/{user}/ratings/shared").raise_for_status()
    for _ in ordinary_days(empty, 40):
        check()


@pytest.fixture
def unpolled(monkeypatch):
    monkeypatch.setattr(state, "_MANY_ITEMS", 0)
    poll = state.ServiceState._poll

    async def only_until_loaded(self):
        if self.engine is None:
            await poll(self)

    monkeypatch.setattr(state.ServiceState, "_poll", only_until_loaded)


def test_only_a_plain_list_is_served_before_a_new_item_is_taken_in(unpolled, site, community):
    user, service = community.user_ids[0], site.client.app.state.service

    def add(item):
        site.client.put(f"/items/{item}", json={"categories": [item]}).raise_for_status()

    add("first")
    top = site.listed("users", user, "recommendations", limit=5)[0]
    assert service.catalogue.num("first") < 0
    assert site.listed("users", user, "recommendations", category="first") == ["first"]

    add("second")
    site.client.put(f"/items/{top}", json={"hidden": True}).raise_for_status()
    assert top not in site.listed("users", user, "recommendations")

    site.rate((user, "third", 5))
    site.listed("users", user, "recommendations")
    assert service.catalogue.num("third") >= 0
