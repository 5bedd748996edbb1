"""Models that a release's library saved, under today's code."""

import json
import lzma

import pytest

import aftertaste
from tests.released.comparing import ROUNDING, assert_same


@pytest.fixture(scope="module", params=["library", "library-classes"])
def name(request):
    return request.param


@pytest.fixture(scope="module", params=["as saved", "saved again"])
def compare(request, release, name, tmp_path_factory):
    model = aftertaste.load(release / f"{name}.npz")
    if request.param == "saved again":
        model.save(path := tmp_path_factory.mktemp("library") / "again.npz")
        model = aftertaste.load(path)
    recorded = json.loads(lzma.decompress((release / f"{name}.json.xz").read_bytes()))

    def compare(group, tolerance=0.0):
        for method, arguments, named, old in recorded[group]:
            new = json.loads(getattr(model, method)(*arguments, **named).write_json())
            assert_same(new, old, f"{method}{arguments}", tolerance)

    return compare


def test_items_keep_their_names_and_counts(compare):
    compare("stored")


def test_predictions_are_the_same_at_every_level(compare):
    compare("predictions", ROUNDING)


def test_levels_and_shifts_are_the_same(compare):
    compare("levels", ROUNDING)


def test_lists_are_the_same(compare):
    compare("lists", ROUNDING)
