"""A snapshot of each format, trained on simulated ratings, with the replies that it gave when it was written.

Run this file to add the current format. Never replace one that has been released: 1 has.
"""

from pathlib import Path

import numpy as np
import pytest

from aftertaste.model.data.ratings import History
from aftertaste.model.settings import FORMAT_VERSION
from aftertaste.model.snapshot import Snapshot
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate

FOLDER = Path(__file__).with_name("formats")
HISTORY = History(
    np.arange(12, dtype=np.int32), np.linspace(2, 5, 12, dtype=np.float32), 1_700_000_000_000 + 10**8 * np.arange(12)
)


def replies(snapshot):
    taste, at = snapshot.model.infer_user(HISTORY), int(HISTORY.time[-1])
    return {
        "expected.ratings": snapshot.model.by_level(taste, np.arange(-1, 40, dtype=np.int32), at),
        "expected.scores": snapshot.ranker.recommend(snapshot.model, taste, at).score,
        "expected.shifts": snapshot.model.shifts.high,
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_opens_and_answers_as_it_did(version):
    with np.load(FOLDER / f"{version}.npz") as stored:
        for name, reply in replies(Snapshot.from_arrays(dict(stored))).items():
            if version == FORMAT_VERSION or name == "expected.shifts":
                assert reply == pytest.approx(stored[name], abs=1e-3), name
            elif name == "expected.ratings":
                # A converted model finds levels in today's way, which moves its predictions a little.
                assert reply == pytest.approx(stored[name], abs=0.1)


if __name__ == "__main__":
    c = simulate(users=200, items=40, ratings=4_000, shift=1, pace=4)
    trained = train(c.timelines, c.categories, c.scale, names=c.item_names).snapshot
    np.savez_compressed(FOLDER / f"{FORMAT_VERSION}.npz", **trained.to_arrays(), **replies(trained))
