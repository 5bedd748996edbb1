"""Recommendations for things that are an acquired taste.

model = aftertaste.fit(ratings, items)      # data frames or files; no database
model.recommend("ann")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from aftertaste.errors import AftertasteError

if TYPE_CHECKING:
    from aftertaste.library.fitting import fit
    from aftertaste.library.recommender import Experience, Recommender, load
    from aftertaste.library.stages import Stages, find_stages
    from aftertaste.simulation.community import simulate

__all__ = ["AftertasteError", "Experience", "Recommender", "Stages", "find_stages", "fit", "load", "simulate"]

# Imported on first use, since every command imports this package and most need none of them.
_MODULES = {
    "fit": "library.fitting",
    "load": "library.recommender",
    "Experience": "library.recommender",
    "Recommender": "library.recommender",
    "simulate": "simulation.community",
    "find_stages": "library.stages",
    "Stages": "library.stages",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
