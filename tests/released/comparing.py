"""Comparing a reply with the one that a release gave."""

import numpy as np
import pytest

ROUNDING = 0.002


def assert_same(new, old, where, tolerance=0.0):
    """`new` may have more fields than `old`. Fractions may differ by `tolerance`."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for name in old:
            assert_same(new[name], old[name], f"{where} {name}", tolerance)
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for num, (row, old_row) in enumerate(zip(new, old, strict=True)):
            assert_same(row, old_row, f"{where}[{num}]", tolerance)
    else:
        assert new == (pytest.approx(old, abs=tolerance) if isinstance(old, float) else old), where


def values(reply, name):
    """Every value under a key that starts with `name`, in order."""
    if isinstance(reply, list):
        return [value for part in reply for value in values(part, name)]
    if not isinstance(reply, dict):
        return []
    found = (
        np.ravel(part).tolist() if key.startswith(name) and key not in ("items", "levels") else values(part, name)
        for key, part in reply.items()
    )
    return [value for part in found for value in part]


def differences(replies, name):
    new, old = ([value for reply in replies for value in values(reply[side], name)] for side in (1, 2))
    assert len(new) == len(old) > 0
    return np.abs(np.subtract(new, old))


def assert_predictions_kept(replies):
    """Levels are found in today's way. These samples' shifts reach two stars, so a level more or less shows."""
    apart = differences(replies, ("predicted_rating", "by_level", "level_"))
    assert apart.mean() < 0.04 and np.mean(apart <= 0.1) > 0.9


def assert_levels_kept(replies):
    apart = differences(
        [(name, new, old) for name, new, old in replies if name == "users" or "/timeline" in name], "level"
    )
    assert np.mean(apart == 0) > 0.75 and np.mean(apart <= 1) > 0.99


def assert_shifts_kept(replies):
    for name, new, old in replies:
        if name.startswith(("/items", "/acquired", "/categories", "acquired", "curve")):
            assert_same(new, old, name, ROUNDING)


def assert_lists_alike(replies):
    shared = [np.isin(values(old, "item"), values(new, "item")).mean() for _, new, old in replies]
    # The prior network serves a converted model until its next run.
    assert np.mean(shared) > 0.5
