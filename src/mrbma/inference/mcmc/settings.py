"""The sampler's settings. Those of the mode search are in `search/settings.py`."""

from __future__ import annotations

from typing import NamedTuple


class Request(NamedTuple):
    """What the user asks of a run."""

    tolerance: float
    chains: int
    max_steps: int | None


# ---- These decide when a run is trusted, or how much it leaves for later analyses.

DRAWS_PER_BATCH = 8
LEAST_STEPS = 2 * DRAWS_PER_BATCH
# A chain's record holds this many batches. When it is full they are merged in pairs.
MOST_BATCHES = 256
# The first check comes after this many batches at a tolerance of `FULL_TOLERANCE` or less, so that intervals
# and model probabilities have a thousand draws from each chain. A looser tolerance has fewer in proportion.
# Within those numbers, a chain's effort is kept within `FIRST_EFFORTS`: a shorter run would save next to
# nothing, and might not yet have met a rare model.
FIRST_BATCHES, LEAST_FIRST_BATCHES = 128, 16
FULL_TOLERANCE, FIRST_EFFORTS = 0.002, (3e6, 1e8)
# Once the exposures are settled, a chain spends at most this much effort on bringing the further unknowns to
# the usual limit on R-hat. After that, theirs is the traditional one.
EFFORT_FOR_NUISANCE, NUISANCE_RHAT_LIMIT = 1.5e8, 1.1
# The outcomes of a joint fit can stay in one grouping for tens of rounds. A run has at least this many, so
# that it meets the others, unless its errors are already far within the tolerance.
LEAST_JOINT_ROUNDS = 1024
# Errors come from the means of this many stretches of each chain. Longer stretches would be fewer, and
# shorter ones would understate the error of a slow chain.
STRETCHES_PER_CHAIN = 16
# Chains differ more than their stretches imply, beyond chance, if their own spread is this many times larger.
CHAINS_DIFFER = 2.5
# Two estimates of one PIP differ beyond chance at this many standard errors.
ESTIMATES_DIFFER = 5.0
# A mode's part in the Monte Carlo error shows once it has been entered this often. A slight mode needs only
# this share of the draws that its weight calls for, which allows for chance and for the weight being rough.
# In a long run each stored draw stands for many steps, and those that stand for the third number suffice.
LEAST_ENTRIES, LEAST_SHARE_OF_DUE, AMPLE_STAY = 30, 0.25, 10_000
# The default for `max_steps`, in the units of `costs.py`: about half a minute for each chain.
DEFAULT_EFFORT = 3e10
# A robust chain has that only if its study is so large that this many rounds take it. It has at least the
# second effort, a few seconds. Both are for the third, its default tolerance, and grow for a smaller one.
ROBUST_ROUNDS, LEAST_ROBUST_EFFORT, ROBUST_TOLERANCE = 25_000, 3.5e9, 0.005
# Where `max_steps` is given, the mode search may cost as much as those steps, and this much more.
LEAST_SEARCH_EFFORT = 1e9
# A run starts afresh if it leads to a mode this much higher than the search found, or to any new mode while
# R-hat is above this.
BETTER_MODE, STRAYED_RHAT = 3.0, 1.05
# A run starts afresh, with new proposals, at most this often.
MOST_RESTARTS = 3
# New proposals seldom make a classic run more than this many times shorter. So one that settles still sooner
# has not yet met what held up the run before it. That run's word counts for at most so many times its length.
MOST_CLASSIC_GAIN, FARTHEST_FORECAST = 4.0, 128

# ---- These affect only speed. Any values leave the posterior as it is.


class Economy(NamedTuple):
    """How a model's chains share out their effort."""

    smallest_focus: int
    largest_focus: int
    # Only in focus can a stand-in for a leading column be swapped back promptly, so even a rare one would
    # hold the chains up. Its PIP counts this many times towards a place there.
    stand_in_claim: float
    least_steps: int  # for each tally
    # The least weight for leaving of a member of the best mode that another mode lacks. A chain in that other
    # mode can take the member in only as often as it would let it go again.
    least_leaving: float
    worth_retuning: float  # A run that must grow this many times is worth treating as more warm-up.
    most_growth: float  # of a run between two checks. A short run's guess at its need is often far too high.


CLASSIC_ECONOMY = Economy(64, 1024, 200, 8, 0.5, 40, 4)
# Here every column in focus is weighted in every round, and it is the weights that mix slowly.
ROBUST_ECONOMY = Economy(16, 256, 10, 20, 0.0, 6, 16)
# With this many variants, a tail would take passes over them all, and cost more than a wide focus.
MANY_VARIANTS = 10_000
# Warm-up is short runs of this many batches, or fewer in proportion to the first check.
WARM_UP_BATCHES = (4, 16)
RUN_PER_WARM_UP = 4
# The robust model first runs this many batches, to find typical weights for the mode search.
SETTLING_BATCHES = 4
# A run is retuned only if it is this many times longer than all before it, and has used less than this
# share of its steps.
LONGER_THAN_BEFORE, LAST_RESTART = 8, 0.25
# A run grows by this times what it seems to need, and by at least the second factor.
MARGIN, LEAST_GROWTH = 1.5, 1.25
# Once a check is cheap beside the run, a rough guess at the need is not worth following far. A run then
# grows by at most this much effort for each chain, or by this factor if that is more.
EFFORT_BETWEEN_CHECKS, GROWTH_OF_LONG_RUN = 3e8, 1.5
# A very large study has room for fewer batches than this. It is checked only when its record is full, since
# on fewer draws some R-hat is above its limit by chance, however long the run.
AMPLE_BATCHES = 64
# At `FULL_TOLERANCE`, a run goes on until it has cost this many times the mode search, which counts for at
# most the second number. It stops sooner once its error is the third as a share of the tolerance.
RUN_PER_SEARCH, MOST_SEARCH_MATCHED, AMPLE = 3.0, 3e8, 0.25
# A tally follows at most this many steps for each column in focus.
MOST_STEPS_PER_COLUMN = 8
# A kernel cannot be interrupted, so it is asked for about this much work at a time.
EFFORT_PER_CALL = 1e8
