"""Named tuples passed by pointer.

numba copies every word of every array in a tuple at each call. That makes a fit take 1.2 times as long, and
compiling 1.3 times. A reference does not own its arrays, so this needs the runtime to be off, as in `jit.py`.
"""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from .jit import intrinsic


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: Any, field: str) -> Any:  # type: ignore[override]
        return kind.target[kind.target.fields.index(field)]


@lower_getattr_generic(_Reference)
def _load_field(context: Any, builder: Any, kind: _Reference, pointer: Any, field: str) -> Any:
    # Functions that read these tuples loop over a few members, or use lanes by hand. Unrolling and
    # vectorising such loops makes them slower, and adds a third to the time to compile.
    builder.function.attributes.add("optsize")
    builder.function.attributes.add("noimplicitfloat")
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(field)))


@intrinsic
def by_reference(typing: Any, value: Any) -> Any:
    """A stand-in with the same fields, valid until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(value)(value), emit
