"""Classes and stages of progression in an event log, as tables and as a page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from aftertaste.charts.basic import heatmap
from aftertaste.charts.page import Section, Table, render_page
from aftertaste.files.event_logs import EventLog, read_events
from aftertaste.files.formats.table import ReadOptions
from aftertaste.files.parse.times import DateOrder
from aftertaste.model.stages.limits import SEARCHED_CLASSES, SEARCHED_STAGES
from aftertaste.model.stages.search import Progression, search_stages
from aftertaste.model.stages.typical import Stage, describe_stages

_NAMED_PER_STAGE = 4


@dataclass(frozen=True, repr=False)
class Stages:
    """What `find_stages` found. Classes (largest first) and stages count from 1."""

    log: EventLog
    progression: Progression

    def __repr__(self) -> str:
        return "\n".join([self._size(), *self._findings(), *self.log.notes])

    @cached_property
    def events(self) -> pl.DataFrame:
        """Every event with its sequence's class, the chance of that class, and its stage."""
        found, owner = self.progression, self.log.sequences.owner
        return self.log.rows.with_columns(
            pl.Series("class", found.class_of[owner] + 1),
            pl.Series("class_confidence", found.confidence[owner].astype(np.float64).round(3)),
            pl.Series("stage", found.stage + 1),
        ).sort("sequence", "position")

    @cached_property
    def typical(self) -> pl.DataFrame:
        """Each stage's most telling events: their share of the stage's events, and that over their overall share."""
        overall = np.bincount(self.log.sequences.event) / len(self.log.rows)
        rows = [
            (
                each.class_num + 1,
                each.stage + 1,
                self.log.kinds[kind],
                each.shares[kind],
                each.shares[kind] / overall[kind],
            )
            for each in self._described
            for kind in each.typical.tolist()
        ]
        return pl.DataFrame(rows, schema=["class", "stage", "event", "share", "lift"], orient="row")

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        found = self.progression
        return {
            "sequences": len(self.log.sequences),
            "events": len(self.log.rows),
            "rejected": sum(self.log.rejected.values()),
            "columns": self.log.columns,
            "classes": found.shape.classes,
            "stages": found.shape.stages,
            "stages_by_class": found.model.stages,
            "converged": found.converged,
            "held_out": found.held_out._asdict() if found.held_out else None,
            "tried": [{**shape._asdict(), "log_likelihood": score} for shape, score in found.tried.items()],
            "notes": self.log.notes,
        }

    def page(self) -> str:
        """One self-contained HTML page."""
        classes = sorted({each.class_num for each in self._described})
        sections = [Section("What was found", [*self._findings(), *self.log.notes]), *map(self._class_section, classes)]
        downloads = [Table("Typical events", self.typical.to_dict(as_series=False), shown=0)]
        if tried := self.summary()["tried"]:
            downloads.append(Table("Shapes tried", pl.DataFrame(tried).to_dict(as_series=False), shown=0))
        about = "A typical event is both common in its stage and commoner there than in the whole log."
        return render_page(
            "Stages of progression", self._size(), [*sections, Section("The numbers", [about], [], downloads)]
        )

    @cached_property
    def _described(self) -> list[Stage]:
        return describe_stages(self.log.sequences, self.progression)

    def _size(self) -> str:
        return f"{_count(len(self.log.rows), 'event')} in {_count(len(self.log.sequences), 'sequence')}."

    def _findings(self) -> list[str]:
        found, held = self.progression, self.progression.held_out
        classes, stages = found.shape
        up_to = "up to " if min(found.model.stages) < stages else ""
        sentences = [f"{_count(classes, 'class', 'classes')}, with {up_to}{_count(stages, 'stage')}."]
        if held is None:
            return [*sentences, "There are too few sequences to hold any out, so nothing here has been checked."]
        gain = held.chosen - held.one_stage
        sentences.append(
            f"On {held.sequences:,} held-out sequences the log-likelihood is {held.chosen:.3f} an event, against "
            f"{held.one_stage:.3f} for the best model with one stage (a gain of {gain:.3f}, standard error "
            f"{held.gain_se:.3f}) and {held.plain:.3f} with one class as well."
        )
        if stages == 1 or gain <= 2 * held.gain_se:
            sentences.append("That is no clear sign of progression.")
        for name, number, most in ("classes", classes, SEARCHED_CLASSES), ("stages", stages, SEARCHED_STAGES):
            if number == most and len({getattr(shape, name) for shape in found.tried}) > 2:
                sentences.append(f"The search stops at {most} {name}, and more may fit better: try --{name}.")
        return sentences

    def _class_section(self, class_num: int) -> Section:
        stages = [each for each in self._described if each.class_num == class_num]
        members, names = int((self.progression.class_of == class_num).sum()), self.log.kinds
        kinds = list(dict.fromkeys(kind for each in stages for kind in each.typical[:_NAMED_PER_STAGE].tolist()))
        shares = 100 * np.array([each.shares[kinds] for each in stages]).T
        order = np.argsort(shares.argmax(axis=1), kind="stable")
        labels = [names[kinds[row]] for row in order], [f"Stage {each.stage + 1}" for each in stages]
        columns: dict[str, list[Any]] = {
            "Stage": [each.stage + 1 for each in stages],
            "Sequences": [each.sequences for each in stages],
            "Events": [each.events for each in stages],
            "Typical events": [" · ".join(names[kind] for kind in each.typical[:6]) for each in stages],
        }
        sentence = (
            f"{_count(members, 'sequence')}, {members / len(self.log.sequences):.0%} of all. The chart gives the "
            "percentage of each stage's events that are of each kind."
        )
        figure = heatmap(shares[order].round(1), *labels, "% of the stage's events")
        return Section(
            f"Class {class_num + 1}", [sentence], [figure], [Table(f"Class {class_num + 1} stages", columns)]
        )


def find_stages(
    events: Any,
    *,
    classes: int | None = None,
    stages: int | None = None,
    columns: Mapping[str, str] | None = None,
    separator: str | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    seed: int = 0,
    progress: Callable[[str, float], None] = lambda step, fraction: None,
) -> Stages:
    """Find classes and stages in a file or data frame of events. Numbers not given are chosen on held-out sequences."""
    log = read_events(events, columns, separator, dates, ReadOptions(encoding=encoding, sheet=sheet))
    return Stages(log, search_stages(log.sequences, classes, stages, seed, progress))


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
