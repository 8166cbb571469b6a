"""Named tuples passed by pointer.

At each call, numba copies every word of every array in a tuple, and counts a reference to each array. A
reference spares both. It is for the arguments of a kernel, which Python keeps alive until that returns.
Without it, a default fit takes 1.8 times as long, and compiling 1.9 times.
"""

from __future__ import annotations

import hashlib
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import lower_getattr_generic, models, register_model

from .jit import intrinsic


class _Reference(types.NamedTuple):
    """It has the fields of its `target`. Those that are named tuples are references in turn."""

    def __init__(self, target: Any) -> None:
        self.target = target
        fields = [_Reference(each) if isinstance(each, types.BaseNamedTuple) else each for each in target]
        super().__init__(fields, target.instance_class)
        # Names go into every symbol, and that of a nested tuple is thousands of characters long.
        self.name = target.instance_class.__name__ + hashlib.sha256(target.name.encode()).hexdigest()[:16]


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@lower_getattr_generic(_Reference)
def _get_field(context: Any, builder: Any, kind: _Reference, pointer: Any, field: str) -> Any:
    # Functions that read these tuples loop over a few members, or use lanes by hand. Unrolling and
    # vectorising such loops makes them slower, and adds a third to the time to compile.
    builder.function.attributes.add("optsize")
    builder.function.attributes.add("noimplicitfloat")
    index = kind.fields.index(field)
    address = cgutils.gep_inbounds(builder, pointer, 0, index)
    if isinstance(kind[index], _Reference):
        return address
    if isinstance(kind[index], types.Array):
        # A view that owns nothing, as `numba.carray` makes, so no references to it are counted.
        address = cgutils.alloca_once_value(builder, builder.load(address))
        view = cgutils.create_struct_proxy(kind[index])(context, builder, ref=address)
        view.meminfo = view.meminfo.type(None)
    return builder.load(address)


@intrinsic
def by_reference(typing: Any, value: Any) -> Any:
    """A stand-in with the same fields, for a named tuple that was passed to the calling kernel."""
    if isinstance(value, _Reference):
        return value(value), lambda context, builder, signature, values: values[0]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(value)(value), emit
