"""Quicker forms of some of numba's passes, for functions without closures, lists or generators.

Most of numba's end by working out where each variable is live, which only lowering needs.
"""

from typing import Any

import numpy as np
from numba.core import typed_passes, types, untyped_passes
from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import build_definitions
from numba.core.rewrites.static_binop import DetectStaticBinops
from numba.core.rewrites.static_getitem import RewriteConstGetitems
from numba.core.rewrites.static_raise import RewriteConstRaises
from numba.core.ssa import reconstruct_ssa

register = register_pass(mutates_CFG=False, analysis_only=False)


@register
class _FindConstants(untyped_passes.GenericRewrites):
    _name = "find_constants"

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        for kind in (DetectStaticBinops, RewriteConstGetitems, RewriteConstRaises):
            rewrite = kind(state)
            for label, block in function.blocks.items():
                if rewrite.match(function, block, None, None):
                    function.blocks[label] = rewrite.apply()
        return True


@register
class _ToSsa(untyped_passes.ReconstructSSA):
    _name = "to_ssa"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = function = reconstruct_ssa(state.func_ir)
        function._definitions = build_definitions(function.blocks)
        return True


@register
class _FromSsa(typed_passes.PreLowerStripPhis):
    _name = "from_ssa"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = function = self._strip_phi_nodes(state.func_ir)
        function._definitions = build_definitions(function.blocks)
        return True


@register
class _FuseArrayArithmetic(typed_passes.NopythonRewrites):
    """numba's pass, run only if the function does arithmetic on whole arrays."""

    _name = "fuse_array_arithmetic"

    def run_pass(self, state: Any) -> bool:
        for expr, call in state.calltypes.items():
            if not (call and isinstance(call.return_type, types.Array)):
                continue
            callee = state.typemap[expr.func.name] if expr.op == "call" else None
            is_ufunc = isinstance(getattr(callee, "typing_key", None), np.ufunc)
            if is_ufunc or expr.op in ("binop", "unary"):
                return super().run_pass(state)
        return False


# What takes each one's place. None: it would find nothing to do.
QUICKER = {
    untyped_passes.WithLifting: None,
    untyped_passes.InlineClosureLikes: None,
    untyped_passes.MakeFunctionToJitFunction: None,
    untyped_passes.InlineInlinables: None,
    untyped_passes.GenericRewrites: _FindConstants,
    untyped_passes.ReconstructSSA: _ToSsa,
    typed_passes.PreLowerStripPhis: _FromSsa,
    typed_passes.NopythonRewrites: _FuseArrayArithmetic,
}
