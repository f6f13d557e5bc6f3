"""The passes that a function goes through: numba's, with ours added and its idle ones left out."""

import gc
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.compiler import Compiler

from tui_rl.jit.checks import Checks
from tui_rl.jit.dependencies import uses
from tui_rl.jit.inference import TYPING
from tui_rl.jit.instructions import LeanLower
from tui_rl.jit.libraries import EntryLibrary, InlinedLibrary
from tui_rl.jit.passes import QUICKER, register
from tui_rl.jit.semantics import AsPython


@register
class _LeanLowering(typed_passes.NativeLowering):
    _name = "lean_lowering"
    lowering_class = LeanLower


ALWAYS = {
    typed_passes.NativeLowering: _LeanLowering,
    typed_passes.AnnotateTypes: None,  # these two only make reports
    typed_passes.DumpParforDiagnostics: None,
}


def _is_plain(code: CodeType) -> bool:
    """It has no closure, comprehension, list, `try`, `with` or `yield`."""
    is_generator = code.co_flags & inspect.CO_GENERATOR
    builds = uses(code, "MAKE_FUNCTION") or uses(code, "BUILD_LIST")
    return not (is_generator or builds or code.co_exceptiontable)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling makes millions of objects, which the collector would visit again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if not gc.get_freeze_count():  # leave them all for its next full collection
                gc.freeze()
                gc.unfreeze()
            gc.enable()


class EntryCompiler(Compiler):
    library_class: Any = EntryLibrary

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.state.library = self.library_class(self.state.targetctx.codegen())
        self.state.typingctx = TYPING

    def compile_extra(self, function: Any) -> Any:
        with _without_collecting():
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(Checks, typed_passes.InlineOverloads)
        if self.state.flags.boundscheck:  # an unchecked kernel does without these guards too
            pipeline.add_pass_after(AsPython, untyped_passes.IRProcessing)
        replaced = (ALWAYS | QUICKER) if _is_plain(self.state.func_id.code) else ALWAYS
        passes = ((replaced.get(kind, kind), text) for kind, text in pipeline.passes)
        pipeline.passes = [(kind, text) for kind, text in passes if kind]
        pipeline.finalize()
        return [pipeline]


class InlinedCompiler(EntryCompiler):
    library_class = InlinedLibrary
