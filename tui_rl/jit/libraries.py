"""From LLVM's instructions to machine code, with each function optimised only once.

numba would optimise a callee and turn it into machine code, and then do both again inside every
caller. Here a callee stays as instructions until an entry point that calls it is compiled.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.runtime import rtsys


class EntryLibrary(JITCodeLibrary):
    """A function that Python or a link calls, with all that it calls in turn."""

    def __init__(self, codegen: Any) -> None:
        super().__init__(codegen, "entry")
        self.enable_object_caching()

    def _optimize_functions(self, module: Any) -> None:
        pass  # the module's passes include these

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _WithoutEngine:
    """The code generator, for a function that is never loaded, and so has no environment to set."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class InlinedLibrary(JITCodeLibrary):
    def __init__(self, codegen: Any) -> None:
        super().__init__(_WithoutEngine(codegen), "inlined")

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # the entry point links that
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0
