"""log and exp as plain arithmetic, for floats and `Lanes` alike. The C library's do not vectorise.

Their relative error is under 1e-13.
"""

from __future__ import annotations

import math

from mrbma.kernels.jit import inlined
from mrbma.kernels.lanes import Number, binary_exponent, power_of_two, where_less

_LOG_2 = math.log(2)
_ATANH = tuple(2 / (2 * power + 1) for power in range(10))
_EXP = tuple(1 / math.factorial(power) for power in range(12))


@inlined
def log(x: Number) -> Number:
    """The natural logarithm of a positive, finite, normal number."""
    mantissa, exponent = binary_exponent(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    t = s * s
    t2, c = t * t, _ATANH
    even = c[0] + t2 * (c[2] + t2 * (c[4] + t2 * (c[6] + t2 * c[8])))
    odd = c[1] + t2 * (c[3] + t2 * (c[5] + t2 * (c[7] + t2 * c[9])))
    return exponent * _LOG_2 + s * (even + t * odd)


@inlined
def exp(x: Number) -> Number:
    """The exponential, capped at x = 600, and 0 below -600 where products would turn subnormal and slow."""
    bounded = where_less(x, 600.0, where_less(-600.0, x, x, -600.0), 600.0)
    exponent, power = power_of_two(bounded * (1 / _LOG_2))
    r = bounded - exponent * _LOG_2
    r2, c = r * r, _EXP
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * c[10]))))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * (c[9] + r2 * c[11]))))
    return where_less(-600.0, x, (even + r * odd) * power, 0.0)
