"""numba's compiler, less the work that these kernels do not need. That halves the time to compile.

By itself, numba optimises each function three times and turns it into machine code. It then does all that
again for every function that calls it. Here each is optimised once, and only kernels become machine code.
"""

from __future__ import annotations

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

# These are for arithmetic on whole arrays and for nested functions, which kernels do without.
_NEEDLESS_PASSES = (NopythonRewrites, InlineClosureLikes)


class _Code(JITCodeLibrary):
    """One function's code, with that of the functions that are inlined into it."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.routines: dict[_Code, None] = {}  # All that it calls, each after those that it calls in turn.

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Code):
            self.routines |= library.routines
        if isinstance(library, _RoutineCode):
            self.routines[library] = None
        else:
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _KernelCode(_Code):
    def add_ir_module(self, module: Any) -> None:
        # The wrapper unpacks Python's arguments. It is long, and runs once for a great deal of work.
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _finalize_final_module(self) -> None:
        # The linker takes in only what is called by then, so callers go first.
        for routine in reversed(self.routines):
            self._final_module.link_in(routine._get_module_for_linking(), preserve=True)
        super()._finalize_final_module()


class _InnerCode(_Code):
    """Never run but as a part of kernels, so it needs no machine code or environment of its own."""

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _RoutineCode(_InnerCode):
    """Optimised by itself, and then added to kernels as it is."""


class _InlinedCode(_InnerCode):
    def _optimize_final_module(self) -> None:
        """That is left to its callers."""


class KernelCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state, flags = self.state, self.state.flags
        inner = _InlinedCode if flags.forceinline else _RoutineCode
        kind = inner if flags.no_cpython_wrapper else _KernelCode
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()

        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS_PASSES]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compiling makes millions of objects, which the garbage collector would search again and again."""
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()
