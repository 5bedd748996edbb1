"""Recommendations for things that are an acquired taste.

model = aftertaste.fit(ratings, items)      # data frames or files; no database
model.recommend("ann")
"""

from aftertaste.errors import AftertasteError

# Every command imports this package, and most need none of these.
lazy from aftertaste.library.fitting import fit
lazy from aftertaste.library.recommender import Experience, Recommender, load
lazy from aftertaste.library.stages import Stages, find_stages
lazy from aftertaste.simulation.community import simulate

__all__ = ["AftertasteError", "Experience", "Recommender", "Stages", "find_stages", "fit", "load", "simulate"]
