"""Compiling a function that is only ever inlined into its callers.

numba would optimise each one and turn it into machine code, and then do so again inside every
caller. Here it stays as LLVM's instructions until the outermost caller is compiled.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary

from tui_rl.jit.semantics import FaithfulCompiler


class _WithoutEngine:
    """The code generator, for a function that is never loaded, and so has no environment to set."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _InlinedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class InlinedCompiler(FaithfulCompiler):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        codegen = _WithoutEngine(self.state.targetctx.codegen())
        self.state.library = _InlinedLibrary(codegen, "inlined")
