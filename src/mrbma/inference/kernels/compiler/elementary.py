"""log and exp as plain arithmetic, for floats and `Lanes` alike. The C library's do not vectorise.

Their relative error is under 1e-12. The series are summed in halves, which shortens the wait for the result.
With the C library's, a default fit takes 1.15 times as long.
"""

from __future__ import annotations

import math

from .jit import inlined
from .plain import LARGEST_POWER, Number
from .simd import binary_exponent, power_of_two, where_less

_LOG_2 = math.log(2)
_ATANH = tuple(2 / (2 * power + 1) for power in range(8))
_EXP = tuple(1 / math.factorial(power) for power in range(11))


@inlined
def log(x: Number) -> Number:
    """The natural logarithm of a positive, finite, normal number."""
    mantissa, exponent = binary_exponent(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    t = s * s
    t2, c = t * t, _ATANH
    low, high = c[0] + c[1] * t + t2 * (c[2] + c[3] * t), c[4] + c[5] * t + t2 * (c[6] + c[7] * t)
    return exponent * _LOG_2 + s * (low + t2 * t2 * high)


@inlined
def exp(x: Number) -> Number:
    bounded = where_less(x, LARGEST_POWER, where_less(-LARGEST_POWER, x, x, -LARGEST_POWER), LARGEST_POWER)
    exponent, power = power_of_two(bounded * (1 / _LOG_2))
    r = bounded - exponent * _LOG_2
    r2, c = r * r, _EXP
    low, high = c[0] + c[1] * r + r2 * (c[2] + c[3] * r), c[4] + c[5] * r + r2 * (c[6] + c[7] * r)
    r4 = r2 * r2
    series = low + r4 * (high + r4 * (c[8] + c[9] * r + r2 * c[10]))
    return where_less(-LARGEST_POWER, x, series * power, 0.0)
