"""The mark for "no exposure" and "no slot", which also pads lists of members."""

from typing import cast

import numpy as np

# Not a plain int, for which numba would compile a second copy of every function that receives it.
NONE = cast(int, np.int64(-1))
