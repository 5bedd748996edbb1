"""Choosing the numbers of classes and stages on held-out sequences.

Whole sequences are dealt into three parts: 70% fit every shape, 15% choose among them, and 15% give the figures that
are reported. The chosen shape is then fitted on all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.kernels.arrays import Doubles, Floats, Levels
from aftertaste.model.stages.fitting import Fit, fit, improve
from aftertaste.model.stages.limits import MOST_CLASSES, MOST_STAGES, SEARCHED_CLASSES, SEARCHED_STAGES
from aftertaste.model.stages.model import StageModel, overall_mix
from aftertaste.model.stages.sequences import Sequences

FEWEST_SEQUENCES = 20
_HELD_OUT = 0.15
# A share of the log-likelihood.
_SLIGHT = 5e-4
# A larger log is searched on a sample of its sequences.
_SEARCHED_EVENTS, _FEWEST_SAMPLED = 250_000, 200


class Shape(NamedTuple):
    classes: int
    stages: int


class HeldOut(NamedTuple):
    """Log-likelihoods in nats an event, on sequences that took no part in the fit or the choice.

    `one_stage` has the best number of classes for a single stage; `plain` has one class too. `gain_se` is the
    standard error of `chosen - one_stage`.
    """

    sequences: int
    chosen: float
    one_stage: float
    one_stage_classes: int
    plain: float
    gain_se: float


@dataclass(frozen=True)
class Progression:
    """Classes (largest first) and stages count from 0. `confidence` is the chance of `class_of`.

    `tried` holds each shape's log-likelihood an event on the sequences that chose.
    """

    model: StageModel
    class_of: Levels
    confidence: Floats
    stage: Levels
    converged: bool
    tried: dict[Shape, float]
    held_out: HeldOut | None

    @property
    def shape(self) -> Shape:
        return Shape(self.model.classes, max(self.model.stages))


def search_stages(
    sequences: Sequences,
    classes: int | None = None,
    stages: int | None = None,
    seed: int = 0,
    progress: Callable[[str, float], None] = lambda step, fraction: None,
) -> Progression:
    """A number not given is chosen: the fewest stages, then classes, that are not clearly worse than the best."""
    for name, number, most in ("classes", classes, MOST_CLASSES), ("stages", stages, MOST_STAGES):
        if number is not None and not 1 <= number <= most:
            raise AftertasteError(f"The number of {name} must be from 1 to {most}; got {number}.")
    if len(sequences) < FEWEST_SEQUENCES:
        if not (classes and stages):
            raise AftertasteError(
                f"Choosing the numbers of classes and stages takes {FEWEST_SEQUENCES} sequences or more, and there "
                f"are {len(sequences)}. Give both numbers (--classes and --stages)."
            )
        return _assign(sequences, fit(sequences, classes, stages, seed), {}, None)

    fitting, choosing, reporting = _deal(sequences, seed)
    search = _Search(fitting, choosing, seed)
    class_counts = [classes] if classes else list(range(1, SEARCHED_CLASSES + 1))
    around, allowed = 2, []
    for done, count in enumerate(class_counts):
        progress(f"Trying {count} class{'es' * (count > 1)}", done / (len(class_counts) + 1))
        search.score(Shape(count, 1))
        shapes = [Shape(count, stages)] if stages else [Shape(count, 1), *search.climb(count, around)]
        around = search.simplest(shapes).stages
        allowed += shapes
    chosen = search.models[search.simplest(allowed)]
    if not stages:
        chosen = search.join_alike(chosen)

    progress("Fitting all the sequences", len(class_counts) / (len(class_counts) + 1))
    held_out = search.report(chosen, reporting)
    tried = {shape: float(scores.sum()) / len(choosing.event) for shape, scores in sorted(search.scores.items())}
    return _assign(sequences, improve(sequences, chosen), tried, held_out)


@dataclass
class _Search:
    fitting: Sequences
    choosing: Sequences
    seed: int
    models: dict[Shape, StageModel] = field(default_factory=dict)
    scores: dict[Shape, Doubles] = field(default_factory=dict)

    def score(self, shape: Shape) -> float:
        if shape not in self.models:
            classes, stages = shape
            neighbours = [Shape(classes, stages + 1), Shape(classes, stages - 1), Shape(classes - 1, stages)]
            known = [self.models[other] for other in neighbours if other in self.models and classes > 1]
            near = [model.read(self.fitting).membership for model in known]
            self.models[shape] = fit(self.fitting, classes, stages, self.seed, near).model
            self.scores[shape] = self.models[shape].read(self.choosing).log_likelihood
        return float(self.scores[shape].sum())

    def climb(self, classes: int, around: int) -> list[Shape]:
        """Try more stages until two in a row do not help, then fewer until it clearly hurts."""
        shapes = [Shape(classes, max(around, 2))]
        while shapes[-1].stages < min(self.simplest(shapes).stages + 2, SEARCHED_STAGES):
            shapes.append(Shape(classes, shapes[-1].stages + 1))
        while shapes[0].stages > 2 and self.simplest(shapes) == shapes[0]:
            shapes.insert(0, Shape(classes, shapes[0].stages - 1))
        return shapes

    def simplest(self, shapes: list[Shape]) -> Shape:
        """Of the shapes that are not clearly worse than the best."""
        best = self.scores[max(shapes, key=self.score)]
        close = [shape for shape in shapes if not _clearly_worse(self.scores[shape], best)]
        return min(close, key=lambda shape: (shape.stages, shape.classes))

    def join_alike(self, model: StageModel) -> StageModel:
        """Make one stage of neighbouring states unless telling their events apart predicts better.

        A small class has few sequences among those that choose. So states also stay apart where that gains the fit
        far more than chance would, which is about half a nat for each kind of event in use.
        """
        best = improve(self.fitting, model, rounds=0)
        scores, beyond_chance = model.read(self.choosing).log_likelihood, 2 * overall_mix(best.reading.counts)[1]
        for c, state in product(range(model.classes), range(1, model.states)):
            stage_of = best.model.stage_of.copy()
            stage_of[c, state:] -= 1
            joined = improve(self.fitting, StageModel.from_counts(best.reading.counts, stage_of), rounds=3)
            joined_scores = joined.model.read(self.choosing).log_likelihood
            lost = best.log_likelihood - joined.log_likelihood
            if lost < beyond_chance and not _clearly_worse(joined_scores, scores):
                best, scores = joined, joined_scores
        return best.model

    def report(self, chosen: StageModel, sequences: Sequences) -> HeldOut:
        self.score(Shape(1, 1))
        one_stage = max((shape for shape in self.models if shape.stages == 1), key=self.score)
        models = chosen, self.models[one_stage], self.models[Shape(1, 1)]
        ours, flat, plain = (model.read(sequences).log_likelihood for model in models)
        events, gain = len(sequences.event), ours - flat
        # The gain is a ratio of two sums over sequences, so its error is that of the residuals from the ratio.
        se = _standard_error(gain - gain.sum() / events * sequences.lengths) * len(sequences) / events
        return HeldOut(
            sequences=len(sequences),
            chosen=float(ours.sum()) / events,
            one_stage=float(flat.sum()) / events,
            one_stage_classes=one_stage.classes,
            plain=float(plain.sum()) / events,
            gain_se=se,
        )


def _clearly_worse(scores: Doubles, than: Doubles) -> bool:
    """By two paired standard errors, and by enough to matter."""
    gap = than - scores
    return bool(gap.mean() > max(2 * _standard_error(gap), _SLIGHT * -than.mean()))


def _standard_error(values: Doubles) -> float:
    return float(values.std(ddof=1) / len(values) ** 0.5)


def _deal(sequences: Sequences, seed: int) -> list[Sequences]:
    used = min(len(sequences), max(_FEWEST_SAMPLED, len(sequences) * _SEARCHED_EVENTS // len(sequences.event)))
    place, held = np.random.default_rng(seed).permutation(len(sequences)), round(_HELD_OUT * used)
    parts = [(2 * held, used), (held, 2 * held), (0, held)]
    return [sequences.select((low <= place) & (place < high)) for low, high in parts]


def _assign(sequences: Sequences, final: Fit, tried: dict[Shape, float], held_out: HeldOut | None) -> Progression:
    sizes = np.bincount(final.reading.membership.argmax(axis=1), minlength=final.model.classes)
    order = np.argsort(-sizes, kind="stable")
    model = final.model
    model = StageModel(model.start[order], model.move[order], model.emit.take(order, axis=1), model.stage_of[order])
    reading, stage = model.assign(sequences)
    class_of, confidence = reading.membership.argmax(axis=1), reading.membership.max(axis=1)
    return Progression(
        model, class_of.astype(np.int8), confidence.astype(np.float32), stage, final.converged, tried, held_out
    )
