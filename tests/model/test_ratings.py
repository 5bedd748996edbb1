import numpy as np
import pytest

from aftertaste.model.data.ratings import History, Timelines


def latest_of_each(item, rating, time, at):
    latest = {i: (t, i, r) for t, i, r in sorted(zip(time, item, rating, strict=True)) if t <= at}
    return sorted(latest.values())


def as_rows(history):
    return list(zip(history.time, history.item, history.rating, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_histories_hold_each_items_latest_rating_oldest_first(seed):
    rng = np.random.default_rng(seed)
    user, item, time = np.unravel_index(rng.choice(6 * 25 * 12, 300, replace=False), (6, 25, 12))
    rating = rng.random(300).astype(np.float32)
    timelines = Timelines.of(user, item, rating, time, 8, 25)
    for num in range(8):
        mine = user == num
        raw = History(item[mine].astype(np.int32), rating[mine], time[mine])
        assert as_rows(timelines.history(num)) == as_rows(raw.as_of()) == latest_of_each(*raw, 99)
        assert as_rows(raw.as_of(5)) == latest_of_each(*raw, 5)
