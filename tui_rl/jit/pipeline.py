"""The passes that a function goes through: numba's, with ours added and its idle ones left out."""

from typing import Any

import numpy as np
from numba.core import typed_passes, types, untyped_passes
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass

from tui_rl.jit.checks import Checks
from tui_rl.jit.dependencies import uses
from tui_rl.jit.inference import TYPING
from tui_rl.jit.instructions import LeanLower
from tui_rl.jit.libraries import EntryLibrary, InlinedLibrary
from tui_rl.jit.semantics import AsPython

REPORTS = (typed_passes.AnnotateTypes, typed_passes.DumpParforDiagnostics)
FOR_CLOSURES = (untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction)


@register_pass(mutates_CFG=True, analysis_only=False)
class _ArrayRewrites(typed_passes.NopythonRewrites):
    """These fuse arithmetic on whole arrays, and are slow to find that there is none."""

    _name = "array_rewrites"

    def run_pass(self, state: Any) -> bool:
        blocks, kinds = state.func_ir.blocks.values(), state.typemap
        operations = (e for block in blocks for e in block.find_exprs())
        for expr in operations:
            callee = getattr(kinds[expr.func.name], "typing_key", None) if expr.op == "call" else 0
            is_arithmetic = expr.op in ("binop", "unary") or isinstance(callee, np.ufunc)
            if is_arithmetic and isinstance(state.calltypes[expr].return_type, types.Array):
                return super().run_pass(state)
            if expr.op == "build_list":
                return super().run_pass(state)
        return False


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(typed_passes.NativeLowering):
    _name = "lean_lowering"
    lowering_class = LeanLower


REPLACED = {
    typed_passes.NopythonRewrites: _ArrayRewrites,
    typed_passes.NativeLowering: _LeanLowering,
}


class EntryCompiler(Compiler):
    library_class: Any = EntryLibrary

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        state = self.state
        state.library = self.library_class(state.targetctx.codegen())
        state.typingctx = TYPING

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        code = self.state.func_id.code
        has_closures = uses(code, "MAKE_FUNCTION") or uses(code, "BUILD_LIST")  # or comprehensions
        idle = REPORTS if has_closures else REPORTS + FOR_CLOSURES
        pipeline.add_pass_after(Checks, typed_passes.InlineOverloads)
        if self.state.flags.boundscheck:  # an unchecked kernel answers for itself
            pipeline.add_pass_after(AsPython, untyped_passes.IRProcessing)
        pipeline.passes = [
            (REPLACED.get(p, p), text) for p, text in pipeline.passes if p not in idle
        ]
        pipeline.finalize()
        return [pipeline]


class InlinedCompiler(EntryCompiler):
    library_class = InlinedLibrary
