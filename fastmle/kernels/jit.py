"""The compile options, in one place."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    """Unoptimised code only. `codegen.native` optimises and emits a kernel once, where Numba would for each helper."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout  # type: ignore[has-type]

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        whole = self._final_module  # type: ignore[has-type]
        self._final_module = whole.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()
        self._final_module = whole


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


# No fastmath beyond fused multiply-adds: NaN and infinity carry meaning. Without the runtime or Python
# wrappers, a kernel's object code stands alone and can be loaded without Numba.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "pipeline_class": _Compiler,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}

Decorator = Callable[[Callable[..., Any]], Any]

kernel: Decorator = numba.njit(**_OPTIONS)
inline: Decorator = numba.njit(forceinline=True, **_OPTIONS)

# Numba infers the real types; these names tell the reader which is meant.
Number = Any  # a float, or a vector of them
Mask = Any  # a bool, or a vector of them
Pointer = Any
Block = Any
