import json
from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.optimize import linear_sum_assignment

from aftertaste.errors import AftertasteError
from aftertaste.library.stages import find_stages
from aftertaste.model.stages import fitting
from aftertaste.model.stages.model import Counts, StageModel
from aftertaste.model.stages.search import search_stages
from aftertaste.model.stages.sequences import Sequences
from aftertaste_cli.main import main
from tests.library.planted import plant


def agreement(truth, found):
    table = np.zeros((8, 8))
    np.add.at(table, (truth, found), 1)
    return table[linear_sum_assignment(-table)].sum() / len(truth)


def random_model(rng, kinds, classes, states):
    return StageModel.from_counts(Counts(*(rng.gamma(1, 5, a.shape) for a in Counts.zeros(kinds, classes, states))))


@pytest.mark.parametrize("seed", range(12))
def test_likelihood_and_counts_equal_a_sum_over_every_path(seed):
    rng = np.random.default_rng(seed)
    kinds, classes, states, length = 4, rng.integers(1, 4), rng.integers(1, 5), rng.integers(1, 7)
    model, event = random_model(rng, kinds, classes, states), rng.integers(kinds, size=length, dtype=np.int32)
    tied = np.append(False, rng.random(length - 1) < 0.3)

    total, counts = 0.0, Counts.zeros(kinds, classes, states)
    for c in range(classes):
        for path in map(np.array, combinations_with_replacement(range(states), length)):
            if np.diff(path)[tied[1:]].any():
                continue
            moves = c, path[:-1][~tied[1:]], path[1:][~tied[1:]]
            chance = model.start[c, path[0]] * model.move[moves].prod() * model.emit[event, c, path].prod()
            total += chance
            counts.start[c, path[0]] += chance
            np.add.at(counts.move, moves, chance)
            np.add.at(counts.emit, (event, c, path), chance)

    reading = model.read(Sequences(np.array([0, length]), event, tied, kinds))
    assert reading.log_likelihood[0] == pytest.approx(np.log(total))
    for ours, expected in zip(reading.counts, counts, strict=True):
        assert ours == pytest.approx(expected / total, abs=1e-3)


def test_the_chances_of_all_sequences_add_up_to_one():
    every = np.array(list(np.ndindex(3, 3, 3, 3)), np.int32)
    sequences = Sequences(np.arange(0, every.size + 1, 4), every.ravel(), np.zeros(every.size, bool), 3)
    model = random_model(np.random.default_rng(0), 3, 2, 4)
    assert np.exp(model.read(sequences).log_likelihood).sum() == pytest.approx(1)


@pytest.mark.parametrize(("classes", "stages", "mirrored"), [(3, 4, False), (2, 3, True)])
def test_planted_classes_and_stages_are_recovered(classes, stages, mirrored):
    planted = plant(classes, stages, mirrored=mirrored)
    found = search_stages(planted.sequences)
    assert found.model.stages == [stages] * classes
    assert agreement(planted.class_of, found.class_of) > 0.97
    assert (found.stage == planted.stage).mean() > 0.87
    assert found.held_out.chosen - found.held_out.one_stage > 5 * found.held_out.gain_se


def test_a_stage_that_lasts_a_set_time_is_still_one_stage():
    assert search_stages(plant(1, 3).sequences, classes=1).model.stages == [3]


@pytest.mark.parametrize("classes", [1, 3])
def test_no_stages_are_found_where_order_means_nothing(classes):
    assert search_stages(plant(classes, 1).sequences).shape == (classes, 1)


def test_needless_stages_do_not_raise_the_held_out_likelihood():
    held = search_stages(plant(1, 1).sequences, classes=1, stages=6).held_out
    assert held.chosen < held.one_stage + 2 * held.gain_se


def test_the_number_of_cores_changes_nothing(monkeypatch):
    def run(cores):
        monkeypatch.setattr(fitting, "cores", lambda: cores)
        return search_stages(plant(2, 2, count=60).sequences, classes=2).model.emit

    assert np.array_equal(run(1), run(4))


def test_a_very_long_sequence_stays_finite_and_ties_share_a_stage():
    event = np.repeat(np.array([0, 1, 2], np.int32), 20_000)
    tied = np.arange(len(event)) % 7 > 0
    sequences = Sequences(np.array([0, len(event)]), event, tied, 3)
    found = search_stages(sequences, classes=1, stages=3)
    assert (found.stage == event).mean() > 0.999
    assert not np.diff(found.stage)[tied[1:]].any()
    with pytest.raises(AftertasteError, match="20 sequences"):
        search_stages(sequences)


def visits(first="arrive"):
    steps = [first, first, "test", "test", "test", "leave"]
    return pl.DataFrame(
        [(f"{case:03}", step, f"2024-03-{day + 1:02}") for case in range(30) for day, step in enumerate(steps)],
        schema=["Case ID", "Activity", "Timestamp"],
        orient="row",
    )


def test_the_command_writes_stages_and_a_page_where_text_stays_text(tmp_path):
    visits("=1+1<script>alert(1)</script>").sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    result = CliRunner().invoke(main, ["stages", str(tmp_path / "log.csv"), "--out", str(tmp_path / "s.csv"), "--json"])
    assert result.exit_code == 0, result.output
    summary, written = json.loads(result.stdout), pl.read_csv(tmp_path / "s.csv", infer_schema=False)
    assert (summary["classes"], summary["stages"], summary["events"]) == (1, 3, 180)
    assert written["stage"].to_list() == list("112223") * 30
    assert (written["sequence"][0], written["event"][0][:5]) == ("000", "'=1+1")
    page = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page


def test_typical_events_of_a_data_frame():
    found = find_stages(visits(), classes=1)
    assert found.typical.select("stage", "event", "share").rows() == [(1, "arrive", 1), (2, "test", 1), (3, "leave", 1)]
    assert found.typical["lift"].to_list() == pytest.approx([3, 2, 6])


def test_the_log_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits().write_csv("stages.csv")
    result = CliRunner().invoke(main, ["stages", "stages.csv"])
    assert "different files" in result.stderr
    assert pl.read_csv("stages.csv", infer_schema=False).equals(visits())
