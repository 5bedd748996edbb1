import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from aftertaste.errors import AftertasteError
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY
from aftertaste_cli.main import main


@pytest.fixture(scope="module")
def community():
    return simulate()


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def residuals(community):
    timelines = community.timelines
    return timelines.rating - community.true_rating(timelines.user, timelines.item, community.level)


@pytest.mark.parametrize(
    "options",
    [
        {"users": 1, "items": 2, "ratings": 1},
        {"users": 7, "items": 9, "ratings": 63},
        {"users": 900, "items": 3_000, "ratings": 40_000, "activity_tail": 2, "item_tail": 2.5, "classes": 3},
        {"users": 50, "items": 400, "ratings": 5_000, "sitting": 60, "ties": 1, "levels": 2},
        {"users": 200, "items": 300, "ratings": 9_000, "community_change": True},
    ],
)
def test_rows_are_distinct_in_order_and_as_many_as_asked(options):
    community = simulate(**options)
    made = community.timelines
    tidied = Timelines.of(made.user, made.item, made.rating, made.time, made.users, made.items)
    assert len(tidied) == options["ratings"]
    assert np.array_equal(tidied.item, made.item)
    assert made.counts.min() >= 1
    same_user, rise = np.diff(made.user) == 0, np.diff(community.level)
    assert (rise[same_user] >= 0).all()
    assert (rise[same_user & (np.diff(made.time) == 0)] == 0).all()


def test_the_seed_settles_everything(community):
    assert np.array_equal(simulate().timelines.rating, community.timelines.rating)
    assert not np.array_equal(simulate(seed=1).timelines.item, community.timelines.item)


def test_noise_and_shifts_have_the_sizes_asked_for(community):
    assert residuals(community).std() == pytest.approx(0.4, abs=0.01)
    items = np.arange(community.recipe.items)
    gain = community.true_rating(3, items, 5) - community.true_rating(3, items, 1)
    assert gain.std() == pytest.approx(0.5, abs=1e-3)
    assert community.shift == pytest.approx(gain - gain[community.timelines.item].mean(), abs=1e-4)


def test_lagers_fall_and_sours_rise(community):
    styles = np.array(community.item_styles)
    assert community.shift[np.char.endswith(styles, "Lager")].mean() < -0.3
    assert community.shift[np.isin(styles, ["Sour Ale", "Imperial Stout"])].mean() > 0.3
    assert all(style in name for style, name in zip(styles, community.item_names, strict=True))
    assert len(set(simulate(items=5_000, users=5).item_names)) == 5_000


def test_there_are_all_sorts_of_people_and_items(community):
    timelines = community.timelines
    first, last_seen = community.level[timelines.starts[:-1]], timelines.time[timelines.starts[1:] - 1]
    assert (first > 1).mean() == pytest.approx(0.2, abs=0.04)
    assert ((first == 1) & (community.final_level == 1) & (timelines.counts > 200)).any()
    assert np.array_equal(community.left, last_seen < timelines.time.max() - 183 * DAY)
    assert (timelines.time >= community.released[timelines.item]).all()
    assert community.item_counts.max() > 8 * np.median(community.item_counts)
    assert (np.diff(timelines.time) == 0).mean() == pytest.approx(0.3, abs=0.02)


def test_no_effect_leaves_no_trace_of_the_level():
    community = simulate(shift=0)
    assert not community.shift.any()
    assert np.ptp(community.true_rating(0, np.arange(50)[:, None], np.arange(1, 6)), axis=1).max() == 0


@pytest.mark.parametrize(("level_picks", "low", "high"), [(0, -0.02, 0.02), (1, 0.2, 1)])
def test_level_steers_picks_only_when_asked(level_picks, low, high):
    community = simulate(level_picks=level_picks)
    assert low < correlation(community.level, community.shift[community.timelines.item]) < high


@pytest.mark.parametrize(("category", "quality"), [(0, 0), (0.7, 0), (0, 0.5)])
def test_shares_of_the_shift(category, quality):
    community = simulate(items=5_000, users=10, category_share=category, quality_share=quality, taste=0)
    style, shift = community.categories.nums, community.shift
    by_style = (np.bincount(style, shift) / np.bincount(style))[style]
    middle = community.true_rating(0, np.arange(5_000), 3)
    assert by_style.var() / shift.var() == pytest.approx(category, abs=0.1)
    assert correlation(middle, shift) ** 2 == pytest.approx(quality, abs=0.05)


def test_curves_can_be_uneven_or_each_items_own():
    def steps(**options):
        by_level = simulate(users=5, **options).true_rating(0, np.arange(20)[:, None], np.arange(1, 6))
        return np.diff(by_level) / (by_level[:, -1:] - by_level[:, :1])

    assert steps() == pytest.approx(0.25, abs=1e-3)
    assert steps(uneven=1).std(axis=0).max() < 1e-3 < 0.05 < steps(uneven=1).std()
    assert steps(curves=1).std(axis=0).min() > 0.05


def test_scales_rounding_and_mood():
    stars = simulate(users=200, scale=Scale(0.5, 5), step=0.5).timelines.rating
    assert set(stars) <= set(np.arange(1, 11) / 2)
    assert residuals(simulate(users=200, scale=Scale(0, 100))).std() == pytest.approx(10, rel=0.03)
    moody = simulate(users=200, mood=0.4)
    noise, tied = residuals(moody), np.diff(moody.timelines.time) == 0
    assert correlation(noise[1:][tied], noise[:-1][tied]) == pytest.approx(0.5, abs=0.06)


def test_a_community_changes_on_its_dates():
    community = simulate(users=300, community_change=True)
    for level, date in enumerate(community.change_times, 1):
        assert np.array_equal(community.level > level, community.timelines.time >= date)
    assert len(community.change_times) == 4


def test_classes_start_alike_and_part():
    community = simulate(users=100, classes=2, taste=0, generosity=0)
    one, other, items = community.class_num.argmin(), community.class_num.argmax(), np.arange(1_000)
    assert np.array_equal(community.true_rating(one, items, 1), community.true_rating(other, items, 1))
    assert correlation(*community.class_shifts) < 0.6


@pytest.mark.parametrize(
    "options", [{"users": 0}, {"noise": float("nan")}, {"users": 2, "items": 2, "ratings": 5}, {"quality_share": 0.7}]
)
def test_impossible_recipes_are_refused(options):
    with pytest.raises(AftertasteError):
        simulate(**options)


def test_the_command_writes_ratings_and_their_truth(tmp_path):
    arguments = ["simulate", "--out", str(tmp_path), "--users", "40", "--items", "80", "--seed", "3", "--json"]
    for _ in range(2):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
    files, community = json.loads(result.stdout)["files"], simulate(users=40, items=80, seed=3)
    rows = pl.read_csv(files["ratings"]).join(
        pl.read_csv(files["true_levels"]), ["user", "item"], maintain_order="left"
    )
    assert rows["rating"].to_numpy() == pytest.approx(community.timelines.rating)
    assert np.array_equal(rows["level"], community.level)
    assert pl.read_csv(files["true_shifts"])["shift"].to_numpy() == pytest.approx(community.shift, abs=1e-5)


def test_the_command_spares_real_ratings(tmp_path):
    (tmp_path / "ratings.csv").write_text("mine")
    result = CliRunner().invoke(main, ["simulate", "--out", str(tmp_path), "--users", "5"])
    assert result.exit_code == 1
    assert "not from a simulation" in result.stderr
    assert (tmp_path / "ratings.csv").read_text() == "mine"
