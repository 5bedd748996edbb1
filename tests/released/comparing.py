"""Comparing a reply with the one that a release gave."""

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
