"""What became of what was shown, on simulated sites whose true lift is known."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from aftertaste.queries.results import results
from aftertaste.store.results import MemberCounts, expire_shown
from aftertaste.store.tokens import Origin, sign, signing_key
from aftertaste.values import DAY, HOUR, now
from aftertaste_cli.main import main
from tests.service.deployment import until


def token(site, placement, control=False):
    return sign(signing_key(site.store), Origin(placement, 1, control))


def members(lot, count, lift):
    """How many items each saw and opened. Members differ widely in both, as real ones do."""
    shown = 1 + lot.geometric(1 / 15, count)
    return zip(shown.tolist(), lot.binomial(shown, lot.beta(1, 7, count) * (1 + lift) / 1.6).tolist(), strict=True)


@pytest.mark.parametrize("lift", [0, 0.6])
def test_intervals_hold_the_truth_as_often_as_they_say(lift):
    lot, lifts, rates = np.random.default_rng(0), [], []
    for _ in range(300):
        groups = (False, members(lot, 400, lift)), (True, members(lot, 150, 0))
        row, _ = results(MemberCounts("home", control, *each, 0, 0, 0) for control, some in groups for each in some)
        lifts.append(row["lift"]["viewed"]["low"] <= lift <= row["lift"]["viewed"]["high"])
        rates.append(row["rates"]["viewed"]["low"] <= (1 + lift) / 12.8 <= row["rates"]["viewed"]["high"])
    assert 0.91 < np.mean(lifts) < 0.985 and 0.91 < np.mean(rates) < 0.985


def test_a_known_lift_is_found_and_none_where_there_is_none(empty):
    lot, start, rows = np.random.default_rng(1), now() - 5 * DAY, []
    for placement, lift, count in ("home", 0.6, 400), ("email", 0, 400), ("footer", 0.6, 8):
        for control in False, True:
            origin = token(empty, placement, control)
            for n, (shown, viewed) in enumerate(members(lot, count, 0 if control else lift)):
                user = f"{control}-{n}"
                rows += [(user, f"{placement}-{k}", "shown", start, origin) for k in range(shown)]
                rows += [(user, f"{placement}-{k}", "viewed", start + HOUR) for k in range(viewed)]
    empty.report(*rows)
    found = empty.get("results")["rows"]
    lifts = {row["placement"]: row["lift"]["viewed"] for row in found if row["group"] == "personal"}
    assert lifts["home"]["low"] < 0.6 < lifts["home"]["high"]
    verdicts = {placement: lift["verdict"] for placement, lift in lifts.items()}
    assert verdicts == {"home": "better", "email": "no_clear_difference", "footer": "too_little_data"}
    assert sum(row["shown"] + row["viewed"] for row in found) == len(rows)

    assert f'results_lift{{outcome="viewed",placement="home",point="low"}} {lifts["home"]["low"]}' in until(
        lambda: (text := empty.client.get("/metrics").text).count("results_lift{") and text
    )
    arguments = ["results", "--database-url", empty.settings.database_url]
    assert json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout) == {"rows": found}
    assert "viewed: better, +" in CliRunner().invoke(main, [*arguments, "--placement", "home"]).stdout


def test_an_outcome_counts_once_for_the_latest_showing_and_outlasts_the_events(empty):
    home, email, day = token(empty, "home"), token(empty, "email"), now() - 60 * DAY
    shown = [("ann", item, "shown", day, home) for item in "abcde"]
    shown += [("ann", item, "shown", day + 2 * DAY, email) for item in "ab"]
    empty.report(*shown, ("ann", "f", "shown", day), ("ann", "g", "shown", now() - 34 * DAY, home))
    empty.report(
        ("ann", "a", "viewed", day + 3 * DAY),
        ("ann", "a", "viewed", day + 4 * DAY),
        ("ann", "b", "viewed", day + 3 * DAY, home),
        ("ann", "c", "tried", day + DAY),
        ("ann", "d", "viewed", day - HOUR),
        ("ann", "d", "tried", day + 15 * DAY),
        ("bob", "e", "viewed", day + HOUR),
    )
    empty.rate(("ann", "c", 5, day + DAY), ("ann", "e", 3.5, day + DAY))

    def counts(**params):
        names = ("placement", "shown", "viewed", "tried", "rated", "liked")
        return [tuple(row[name] for name in names) for row in empty.get("results", **params)["rows"]]

    for expiring, gone in (None, 0), (day + 36 * DAY, 6), (now(), 2), (now(), 0):
        assert not expiring or expire_shown(empty.store, expiring) == gone
        assert counts() == [("email", 2, 1, 0, 0, 0), ("home", 6, 1, 1, 2, 1)]
        assert counts(since=day + DAY, placement="home") == [("home", 1, 0, 0, 0, 0)]
    assert empty.report(*shown)["stored"] == 0
    empty.post("users", "account", "merge", **{"from": "ann"})
    assert sum(row["shown"] for row in empty.get("users", "account", "export")["shown_counts"]) == 7
    empty.client.delete("/users/ann")
    assert counts() == []
