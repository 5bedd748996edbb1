"""The findings that each training run stores for the dashboard and for `/experience`. They hold no user ids."""

from typing import Any

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.outlook.fitting import fit_outlook
from aftertaste.model.training.run import Training
from aftertaste_trainer.analyses.agreement import agreement
from aftertaste_trainer.analyses.findings import Levelled
from aftertaste_trainer.analyses.progression import people_per_level, progression
from aftertaste_trainer.analyses.retention import retention

AGREEMENT_RATINGS = 300_000
NO_CONTROL = (
    "Levels fitted to the same ratings can produce these patterns from noise. "
    "`aftertaste report` tests them against shuffled histories."
)
NO_PROGRESSION = "The model found no progression in these ratings, so its levels say little."


def nightly_findings(timelines: Timelines, training: Training) -> dict[str, dict[str, Any]]:
    """Plain JSON, by name. They carry no verdicts, since the control for those means training several more times."""
    model, paths = training.snapshot.model, training.paths
    community = Levelled(timelines, paths.level, model.levels)
    caveat = NO_PROGRESSION if model.progression is False else NO_CONTROL
    return {
        "people_per_level": people_per_level(community).to_json() | {"caveat": None if model.progression else caveat},
        "progression": progression(community).to_json() | {"caveat": caveat},
        "agreement": agreement(community, AGREEMENT_RATINGS).to_json() | {"caveat": caveat},
        "retention": retention(community).to_json() | {"caveat": caveat},
        "outlook": fit_outlook(model, timelines, paths.level, paths.mean_levels).to_json(),
    }
