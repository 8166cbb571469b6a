"""The kinds of thing that can act on the outcome at a locus, and what can become of an exposure's signal."""

import numpy as np

# EXPOSURE  a measured exposure, through all its signals
# SIDE      something else that shares one of its QTLs, such as an unmeasured gene. A QTL that the files lack
#           may show as several signals in LD.
# DIRECT    any variant, by no measured exposure
KINDS = ("exposure", "side_effect", "direct")
EXPOSURE, SIDE, DIRECT = range(len(KINDS))

# FAITHFUL  it moves the outcome in proportion to its effect on the exposure
# LOOSE     it does so up to a log-normal factor, whose log has a standard deviation of LOOSENESS
# ARTEFACT  it changes only the assay
# ABSENT    it is a chance association. Fine-mapping gives its probability; the others' are learned.
FATES = ("faithful", "loose", "artefact", "absent")
FAITHFUL, LOOSE, ARTEFACT, ABSENT = range(len(FATES))
LOOSENESS = 0.5

# An effect's size, as a z-score of the outcome, is normal about one of these, with either sign. None is
# centred near 0: such effects could not be told from none, so nothing would bound their rate, and they would
# raise every PIP.
SIZES = np.array([3.0, 5.5, 10.0, 20.0, 50.0])
SIZE_SDS = np.array([1.2, 2.0, 4.0, 8.0, 50.0])
# Those hold for an exposure of the study's usual strength, and are in proportion for another, so that its
# effect does not depend on its strength. They shrink by no more than this factor, to stay visible.
LEAST_FACTOR = 0.3
