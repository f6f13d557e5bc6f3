"""From LLVM's instructions to machine code, with each function optimised only once.

numba would optimise a callee and turn it into machine code, and then do both again inside every
caller. Here a callee stays as instructions until an entry point that calls it is compiled.
"""

from collections import Counter
from graphlib import TopologicalSorter
from typing import Any

from numba.core.codegen import JITCodeLibrary

# LLVM's time grows faster than a function does. So in an entry point of HUGE instructions, a large
# callee stays a function. Beside so many instructions, a call costs little.
HUGE, LARGE, LARGE_IF_SHARED = 4000, 800, 320


class _Library(JITCodeLibrary):
    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: list[InlinedLibrary] = []  # one for each call

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, InlinedLibrary):
            self.callees.append(library)
        else:
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        pass  # the whole module's passes include these

    def _link_callees(self, module: Any) -> Counter["InlinedLibrary"]:
        """Add all that it calls, however indirectly. Return how many calls each one has."""
        graph, waiting = {}, [self]
        while waiting:
            if (library := waiting.pop()) not in graph:
                graph[library] = library.callees
                waiting += library.callees
        # LLVM leaves out a function that is linked before anything calls it.
        _, *callees = reversed([*TopologicalSorter(graph).static_order()])
        for callee in callees:
            module.link_in(callee.own_module(), preserve=True)
        for other in dict.fromkeys(other for ours in graph for other in ours._linking_libraries):
            module.link_in(other._get_module_for_linking(), preserve=True)
        return Counter(callee for found in graph.values() for callee in found)


class EntryLibrary(_Library):
    """A function that Python or a link calls, with all that it calls in turn."""

    def __init__(self, codegen: Any) -> None:
        super().__init__(codegen, "entry")
        self.enable_object_caching()

    def _optimize_final_module(self) -> None:
        is_huge = sum(callee.size for callee in self.callees) >= HUGE
        for callee, calls in self._link_callees(self._final_module).items():
            function = self._final_module.get_function(callee.symbol)
            function.linkage = "internal"
            is_large = is_huge and callee.size >= (LARGE if calls == 1 else LARGE_IF_SHARED)
            function.add_function_attribute("noinline" if is_large else "alwaysinline")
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


class InlinedLibrary(_Library):
    """A function that is copied into its callers, unless it is large."""

    def __init__(self, codegen: Any) -> None:
        super().__init__(_WithoutEngine(codegen), "inlined")
        self.symbol, self.size = "", 0  # in instructions, with those of its callees

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            function.attributes.discard("alwaysinline")  # the entry point decides
            self.size += sum(len(block.instructions) for block in function.blocks)
        self.size += sum(callee.size for callee in self.callees)
        self.symbol = self.symbol or module.functions[0].name
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def own_module(self) -> Any:
        return super()._get_module_for_linking()

    def _get_module_for_linking(self) -> Any:
        """For a caller that numba compiles by itself, such as a comprehension."""
        module = self.own_module().clone()
        self._link_callees(module)
        return module
