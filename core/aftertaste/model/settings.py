"""What a person may choose about a model.

No penalty is among them. The default model estimates its priors' variances from the ratings, within fixed bounds, and
keeps a few constants, such as how far a parameter may move between levels. The paper's tunes its penalties on held-out
ratings.
"""

from dataclasses import dataclass
from enum import StrEnum

from aftertaste.errors import AftertasteError

MOST = {"levels": 20, "factors": 64, "classes": 6}
# Of snapshots. It stands here so that a scheduler can know it without loading numba.
FORMAT_VERSION = 2


class ModelKind(StrEnum):
    BAYESIAN = "bayesian"
    PAPER = "paper"

    @classmethod
    def named(cls, name: str) -> ModelKind:
        if name not in cls:
            raise AftertasteError(f"model must be {' or '.join(cls)}; got {name!r}.")
        return cls(name)


class Term(StrEnum):
    """The parts of the default model that can be left out, to measure what each is worth."""

    CATEGORIES = "categories"
    WORDS = "words"
    TRAITS = "traits"
    CHOICES = "choices"
    SENSITIVITY = "sensitivity"
    NOISE = "noise"
    MOOD = "mood"
    CALENDAR = "calendar"
    DRIFT = "drift"
    LIKENESS = "likeness"


@dataclass(frozen=True)
class Settings:
    levels: int = 5
    factors: int = 5
    classes: int = 1
    seed: int = 0
    threads: int | None = None
    model: ModelKind = ModelKind.BAYESIAN
    terms: frozenset[Term] = frozenset(Term)

    def __post_init__(self) -> None:
        for name, most in MOST.items():
            least, value = int(name != "factors"), getattr(self, name)
            if not least <= value <= most:
                raise AftertasteError(f"{name} must be from {least} to {most}; got {value}.")
        if not 0 <= self.seed < 2**63:
            raise AftertasteError(f"seed must be from 0 to 2^63 - 1; got {self.seed}.")
        if self.threads is not None and self.threads < 1:
            raise AftertasteError(f"threads must be 1 or more; got {self.threads}.")
        if self.model == ModelKind.PAPER and self.classes > 1:
            raise AftertasteError(f"The paper's model has one class of progression; got {self.classes}.")
