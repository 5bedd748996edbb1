"""Models that a release's library saved, under today's code."""

import json
import lzma

import pytest

import aftertaste
from tests.released.comparing import (
    assert_levels_kept,
    assert_lists_alike,
    assert_predictions_kept,
    assert_same,
    assert_shifts_kept,
)


@pytest.fixture(scope="module", params=["library", "library-classes"])
def name(request):
    return request.param


@pytest.fixture(scope="module", params=["as saved", "saved again"])
def replies(request, release, name, tmp_path_factory):
    model = aftertaste.load(release / f"{name}.npz")
    if request.param == "saved again":
        model.save(path := tmp_path_factory.mktemp("library") / "again.npz")
        model = aftertaste.load(path)
    recorded = json.loads(lzma.decompress((release / f"{name}.json.xz").read_bytes()))

    def ask(method, arguments, named):
        named = named | {"all": True} if method == "acquired_tastes" else named
        # A day's ratings now count from the midnight after it.
        named = named | {"at": "2024-12-30"} if method == "popular" else named
        return json.loads(getattr(model, method)(*arguments, **named).write_json())

    return lambda group: [(call[0], ask(*call), old) for *call, old in recorded[group]]


def test_items_keep_their_names_and_counts(replies):
    for name, new, old in replies("stored"):
        assert_same(new, old, name)


def test_predictions_stay_within_a_tenth_of_a_star(replies):
    assert_predictions_kept(replies("predictions"))


def test_shifts_are_the_same_and_levels_mostly(replies):
    assert_shifts_kept(replies("levels"))
    assert_levels_kept(replies("levels"))


def test_lists_are_alike(replies):
    assert_lists_alike(replies("lists"))
