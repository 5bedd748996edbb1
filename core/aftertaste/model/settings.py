"""What a person may choose about a model. Every strength is learned from the ratings instead."""

from dataclasses import dataclass
from enum import StrEnum

from aftertaste.errors import AftertasteError

MOST = {"levels": 20, "factors": 64, "classes": 6}


class Term(StrEnum):
    """What the served model adds to the paper's. With none of them it is model (d) as printed."""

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
    DOUBT = "doubt"


@dataclass(frozen=True)
class Settings:
    levels: int = 5
    factors: int = 5
    classes: int = 1
    seed: int = 0
    threads: int | None = None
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
        if self.plain and self.classes > 1:
            raise AftertasteError("The paper's plain model has one class of progression.")

    @property
    def plain(self) -> bool:
        return not self.terms
