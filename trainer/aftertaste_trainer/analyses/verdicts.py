"""Whether a claim holds, judged against the same measure on copies of the data with every user's order shuffled.

Shuffling keeps who rated what, and when each person was active, but leaves no progression to find. Whatever the levels
show there, the fit made from noise or from differences between people.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from aftertaste.charts.page import Verdict
from aftertaste_trainer.analyses.estimates import Estimate
from aftertaste_trainer.analyses.findings import Claim

HOLDS, FAILS, UNDECIDABLE = "holds", "does not hold", "undecidable"
FEWEST_CONTROLS = 3


def judge(claim: Claim, real: Estimate | None, controls: Sequence[Estimate | None]) -> Verdict:
    """An effect counts when its 95% interval excludes zero, and it lies beyond 95% of what shuffling gives."""
    if real is None:
        return Verdict(claim.text, UNDECIDABLE, "There is too little data to measure it.")
    if real == (0, 0):
        return Verdict(claim.text, UNDECIDABLE, "Nobody differs in this, so there is nothing to compare.")
    measured = f"{claim.measure}: {real.value:+.3g} (95% interval {real.low:+.3g} to {real.high:+.3g})."
    shuffled = np.array([control.value for control in controls if control is not None])
    if claim.nil is not None and -claim.nil <= real.low and real.high <= claim.nil:
        return Verdict(claim.text, HOLDS, f"{measured} That is within ±{claim.nil:g}, which counts as none.")
    if len(shuffled) < FEWEST_CONTROLS:
        return Verdict(claim.text, UNDECIDABLE, f"{measured} Too few shuffled copies had the data to compare with.")

    # Where one more shuffle would fall, 19 times in 20.
    margin = stdtrit(len(shuffled) - 1, 0.975) * shuffled.std(ddof=1) * np.sqrt(1 + 1 / len(shuffled))
    low, high = shuffled.mean() - margin, shuffled.mean() + margin
    evidence = f"{measured} Shuffled: {low:+.3g} to {high:+.3g}."
    above, below = real.low > 0 and real.value > high, real.high < 0 and real.value < low
    if above or below:
        if (share := shuffled.mean() / real.value) >= 0.5:
            evidence += f" Shuffling alone gives {share:.0%} of it, so most is not change within a person."
        return Verdict(claim.text, HOLDS if above and claim.nil is None else FAILS, evidence)
    reason = "It cannot be told from zero." if real.low <= 0 <= real.high else "Shuffling gives as much."
    return Verdict(claim.text, UNDECIDABLE, f"{evidence} {reason}")
