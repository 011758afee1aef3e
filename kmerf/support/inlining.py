"""Helpers that are compiled only as far as LLVM IR, which their callers inline.

``njit`` optimizes each function and emits its machine code, with all that it calls. A helper five
calls deep would be compiled six times, which doubles the time of the first call.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import compiler
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

type _ArgumentTypes = tuple[types.Type, ...]


class _LinkOnlyLibrary(JITCodeLibrary):
    """A module that is linked into its callers, so it needs no module passes or machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _compile_helper(
    function: Callable[..., Any], argument_types: _ArgumentTypes
) -> compiler.CompileResult:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.error_model, flags.nrt = "numpy", False
    library = _LinkOnlyLibrary(cpu_target.target_context.codegen(), function.__qualname__)
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, argument_types, None, flags, {}, library)


def register_helper(function: Callable[..., Any]) -> None:
    """Make `function` callable from compiled code, with positional arguments."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: _ArgumentTypes, keywords: object) -> Signature:
            # Otherwise each constant argument would compile a specialization.
            return _compile_helper(function, tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Template))

    @lower_builtin(function, types.VarArg(types.Any))
    def emit_call(
        context: BaseContext, builder: IRBuilder, signature: Signature, arguments: list[Value]
    ) -> Value:
        result = _compile_helper(function, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)
