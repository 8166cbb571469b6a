"""The mode search's settings. They decide which modes are found, and so can change a result."""

# A mode this far below the best in log posterior is a millionth as probable, and holds no mass that matters.
DEPTH = 14.0
# Jumps join every pair of modes, so their number grows as the square of this.
MOST_MODES = 12
# A climb ends where no move gains this much, which is well above rounding error.
LEAST_GAIN = 1e-4
# A mode this much better than the last has another residual, in which more may show. So the search repeats.
WORTH_REPEATING, MOST_PASSES = 3.0, 3

# Annealing keeps this share of the columns at each stage: few when it only makes sure, and more when it
# has cause.
QUICK_PACE, SLOW_PACE = 0.5, 0.88
# Slow tries stop at this number, or at this cost unless the misfit is gross.
SLOW_TRIES, CHEAP_TRIES = 16, 2e7
# A climb from the peak that annealing leads to may gain about this much for each member.
REACH_PER_MEMBER = 1.0
# A mode that single moves cannot reach from a small model explains at least 1 − 1/e of what that leaves
# (docs/method.md). So a residual variance within this factor of what the standard errors imply rules one out.
MISFIT = 2.0
# Past this, most variants are misfitted by two standard errors or more.
GROSS_MISFIT = 5.0
# Among this few columns, the search has not been seen to miss the best mode whatever the misfit, and a random
# model has a fair chance of sharing members with any mode.
FEW_COLUMNS = 30

# The most columns in a group that nearly cancels. The prior makes larger ones improbable.
LARGEST_GROUP = 12
# A group is worth a climb if its contrast has this z-score against the residual.
PROMISING_Z = 2.0
GROUPS_TRIED = 6
# While a misfit remains, each column is tried with this many different first partners.
FIRST_PARTNERS = 8

# Barring goes on until this many times the best mode's size is barred.
EXPLANATIONS_BARRED = 4
# Among several modes, this many single members are barred in turn.
SINGLES_BARRED = 20

# Random starts go on until there are this many for each mode that is known, within these limits.
# Among fifty modes, one that matters has been seen to catch only one start in eighty.
STARTS_PER_MODE, RANDOM_STARTS = 10, (60, 500)
