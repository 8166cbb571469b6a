"""log and exp as plain arithmetic, because loops that call the C library's do not vectorise.

Both are accurate to a few units in the last place.
"""

from __future__ import annotations

import math

import numpy as np

from mrbma.kernels.jit import inlined

_LOG_2 = math.log(2)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Adding this to a small whole number leaves the number in the low bits of the sum.
_SHIFT = 1.5 * 2.0**52
_ATANH = tuple(2 / (2 * power + 1) for power in range(10))
_EXP = tuple(1 / math.factorial(power) for power in range(13))


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, finite, normal number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    t = s * s
    t2 = t * t
    c = _ATANH
    even = c[0] + t2 * (c[2] + t2 * (c[4] + t2 * (c[6] + t2 * c[8])))
    odd = c[1] + t2 * (c[3] + t2 * (c[5] + t2 * (c[7] + t2 * c[9])))
    return np.int32(exponent) * _LOG_2 + s * (even + t * odd)


@inlined
def exp(x: float) -> float:
    """The exponential of x up to 700. It is 0 below -650, where products would turn subnormal and slow."""
    bounded = x if x > -650.0 else -650.0
    exponent = np.floor(bounded * (1 / _LOG_2) + 0.5)
    r = bounded - exponent * _LOG_2
    r2 = r * r
    c = _EXP
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * (c[10] + r2 * c[12])))))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * (c[9] + r2 * c[11]))))
    power_of_2 = np.int64((np.float64(exponent + _SHIFT).view(np.int64) + 1023) << 52).view(np.float64)
    return (even + r * odd) * power_of_2 if x > -650.0 else 0.0
