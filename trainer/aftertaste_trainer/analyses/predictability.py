"""The paper's Table 4: held-out error at each level."""

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Levels, Nums
from aftertaste_trainer.analyses.estimates import FEWEST_PEOPLE, Estimate, contrast, mean
from aftertaste_trainer.analyses.findings import Claim, Finding

EXPERTS_PREDICTABLE = Claim(
    "Experts' ratings are the easiest to predict.",
    "Held-out MSE below the top level, minus that at the top",
)
ALMOST_EXPERTS_UNPREDICTABLE = Claim(
    "People one level short of the top are the hardest to predict.",
    "Held-out MSE at that level, minus that at the others",
)


def error_by_level(user: Nums, level: Levels, squared_error: Doubles, levels: int) -> Finding:
    """The arrays have an entry for each held-out rating."""
    title, numbers = "Error at each level", np.arange(1, levels + 1)
    enough = [len(np.unique(user[level == number])) >= FEWEST_PEOPLE for number in numbers]
    if sum(enough) < 2:
        sentence = f"Too little data: this needs held-out ratings from {FEWEST_PEOPLE} people at each of two levels."
        return Finding(title, sentence, None, {EXPERTS_PREDICTABLE: None, ALMOST_EXPERTS_UNPREDICTABLE: None})
    mse, se = np.transpose(
        [
            mean(squared_error[level == number], user[level == number]) if shown else Estimate(np.nan, np.nan)
            for number, shown in zip(numbers, enough, strict=True)
        ]
    )
    best, worst = np.nanargmin(mse), np.nanargmax(mse)
    sentence = (
        f"On {len(user):,} ratings that the model had not seen, the mean squared error is lowest at level {best + 1} "
        f"({mse[best]:.3g}) and highest at level {worst + 1} ({mse[worst]:.3g})."
    )
    table = {
        "level": numbers,
        "ratings": np.bincount(level, minlength=levels + 1)[1:],
        "MSE": mse,
        "standard error": se,
    }
    estimates = {
        EXPERTS_PREDICTABLE: contrast(squared_error, user, level < levels, level == levels),
        ALMOST_EXPERTS_UNPREDICTABLE: contrast(squared_error, user, level == levels - 1, level != levels - 1),
    }
    return Finding(title, sentence, table, estimates)
