"""The rating scale of a deployment."""

import math
from dataclasses import dataclass
from typing import SupportsFloat

from aftertaste.errors import AftertasteError


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low < self.high):
            raise AftertasteError(f"A scale runs from a lower number to a higher one, such as 1:5; got {self}.")

    @classmethod
    def parse(cls, text: str) -> Scale:
        try:
            low, high = map(float, text.split(":"))
        except ValueError:
            raise AftertasteError(f"Write the scale as LOW:HIGH, such as 1:5; got {text!r}.") from None
        return cls(low, high)

    def clip(self, rating: SupportsFloat) -> float:
        return float(min(max(float(rating), self.low), self.high))

    def __contains__(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    def __str__(self) -> str:
        return f"{self.low:g}:{self.high:g}"
