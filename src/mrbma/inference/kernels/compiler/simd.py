"""`Lanes` as LLVM vectors, which map to the processor's vector registers.

The kernels' loops are too short for automatic vectorisation to pay. With a single lane, a default fit takes
1.25 times as long.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .jit import intrinsic
from .plain import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def _widen(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _integers(like: ir.Value, bits: int) -> ir.Type:
    return ir.VectorType(ir.IntType(bits), LANES) if like.type == _VECTOR else ir.IntType(bits)


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    operands = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]

    def result_type(left: types.Type, right: types.Type) -> types.Type | None:
        return _lanes if (left, right) in operands else None

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return getattr(builder, instruction)(*(_widen(builder, value) for value in values))

    type_callable(symbol)(lambda context: result_type)
    for pair in operands:
        lower_builtin(symbol, *pair)(emit)


for _symbol in (operator.add, operator.iadd):
    _define(_symbol, "fadd")
for _symbol in (operator.sub, operator.isub):
    _define(_symbol, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _is_flat(kind: Any, dtype: Any) -> bool:
    """Whether lanes can be read from it. If not, an intrinsic returns None, which is a typing error."""
    return isinstance(kind, types.Array) and kind.dtype == dtype and kind.layout == "C" and kind.aligned


def _data(context: Any, builder: ir.IRBuilder, kind: Any, array: ir.Value) -> ir.Value:
    return cgutils.create_struct_proxy(kind)(context, builder, value=array).data


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    data = _data(context, builder, signature.args[0], values[0])
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, row: Any, start: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_lanes(row, types.int64), emit) if _is_flat(row, types.float64) else None


@intrinsic
def gather(typing: Any, row: Any, indices: Any, start: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        data, places = _data(context, builder, row, values[0]), _data(context, builder, indices, values[1])
        places, result = builder.gep(places, [values[2]]), _VECTOR(None)
        for lane in map(ir.IntType(32), range(LANES)):
            place = builder.load(builder.gep(places, [lane]))
            result = builder.insert_element(result, builder.load(builder.gep(data, [place])), lane)
        return result

    is_valid = _is_flat(row, types.float64) and _is_flat(indices, types.int64)
    return (_lanes(row, indices, types.int64), emit) if is_valid else None


@intrinsic
def store(typing: Any, row: Any, start: Any, value: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    is_valid = _is_flat(row, types.float64) and row.mutable
    return (types.none(row, types.int64, _lanes), emit) if is_valid else None


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    return _lanes(types.float64), lambda context, builder, signature, values: _widen(builder, values[0])


def _fold(combine: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        (vector,) = values
        for distance in (LANES >> halvings for halvings in range(1, LANES.bit_length())):
            partners = _INDICES([lane ^ distance for lane in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_lanes), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    return _fold(ir.IRBuilder.fadd)


@intrinsic
def largest(typing: Any, value: Any) -> Any:
    return _fold(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


@intrinsic
def where_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    kinds = (left, right, then, otherwise)
    wide = _lanes in kinds

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        a, b, c, d = (_widen(builder, value) if wide else value for value in values)
        return builder.select(builder.fcmp_ordered("<", a, b), c, d)

    operands = [kind if kind == _lanes else types.float64 for kind in kinds]
    return (_lanes if wide else types.float64)(*operands), emit


@intrinsic
def binary_exponent(typing: Any, value: Any) -> Any:
    """The m in [√½, √2) and the whole e for which a positive, normal `value` is m × 2**e."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        (x,) = values
        wide = _integers(x, 64)
        bits = builder.bitcast(x, wide)
        exponent = builder.ashr(builder.sub(bits, wide(_SQRT_HALF_BITS)), wide(52))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, wide(52))), x.type)
        as_float = builder.sitofp(builder.trunc(exponent, _integers(x, 32)), x.type)
        return context.make_tuple(builder, signature.return_type, [mantissa, as_float])

    number = value if value == _lanes else types.float64
    return types.UniTuple(number, 2)(number), emit


@intrinsic
def power_of_two(typing: Any, value: Any) -> Any:
    """The whole n nearest to `value`, which lies within ±1000, and 2**n."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        (x,) = values
        wide, narrow = _integers(x, 64), _integers(x, 32)
        biased = builder.fptosi(builder.fadd(x, x.type(1023.5)), narrow)
        power = builder.bitcast(builder.shl(builder.zext(biased, wide), wide(52)), x.type)
        nearest = builder.sitofp(builder.sub(biased, narrow(1023)), x.type)
        return context.make_tuple(builder, signature.return_type, [nearest, power])

    number = value if value == _lanes else types.float64
    return types.UniTuple(number, 2)(number), emit
