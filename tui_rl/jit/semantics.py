"""Making compiled code do as Python does, where numba would silently differ or never stop."""

from typing import Any

import numpy as np
from numba.core import cgutils, ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.extending import intrinsic, register_jitable

from tui_rl.errors import TrialError

MOST_ROUNDS = 10**8  # of one while loop


@intrinsic
def _require_assigned(typing_context: Any, assigned: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        with cgutils.if_unlikely(builder, builder.not_(args[0])):
            message = "a variable is read before it is given a value"
            context.call_conv.return_user_exc(builder, UnboundLocalError, (message,))

    return types.none(types.boolean), generate


@intrinsic(prefer_literal=True)
def _next_round(typing_context: Any, rounds: Any, message: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        done = args[0]
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", done, done.type(MOST_ROUNDS))):
            context.call_conv.return_user_exc(builder, TrialError, (message.literal_value,))
        return builder.add(done, done.type(1))

    return types.int64(types.int64, message), generate


@register_jitable
def _extent(array: Any) -> tuple[Any, Any]:
    """The addresses between which it lies."""
    low = high = np.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def _copy_if_overlapping(target: Any, operand: Any) -> Any:
    for axis in range(1, operand.ndim + 1):
        if operand.shape[-axis] != 1 and operand.shape[-axis] != target.shape[-axis]:
            raise ValueError("the shapes of two arrays do not match")
    (low, high), (start, end) = _extent(target), _extent(operand)
    return operand.copy() if start <= high and low <= end else operand


@intrinsic
def _unaliased(typing_context: Any, target: Any, operand: Any) -> Any:
    """The operand of `target += operand`, or a copy of it if the two share memory."""
    are_arrays = all(isinstance(kind, types.Array) and kind.ndim for kind in (target, operand))
    result = operand.copy(layout="A") if are_arrays and operand.layout == "F" else operand

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if are_arrays:
            return context.compile_internal(builder, _copy_if_overlapping, signature, args)
        context.nrt.incref(builder, operand, args[1])
        return args[1]

    return result(target, operand), generate


def _call(function: Any, arguments: list[ir.Var], block: ir.Block, loc: ir.Loc) -> ir.Var:
    """Append a call to the block, and return its result."""
    callee, result = (block.scope.make_temp(loc) for _ in range(2))
    block.append(ir.Assign(ir.Global(function.__name__, function, loc), callee, loc))
    block.append(ir.Assign(ir.Expr.call(callee, arguments, (), loc), result, loc))
    return result


def _reads(statement: Any) -> set[str]:
    holder = statement.value if isinstance(statement, ir.Assign) else statement
    if isinstance(holder, ir.Var):
        return {holder.name}
    return {v.name for v in holder.list_vars()} if isinstance(holder, ir.Inst) else set()


def _perhaps_unassigned(function: Any) -> set[str]:
    """The variables that some path reads before it assigns them."""
    blocks, graph = function.blocks, function.variable_lifetime.cfg
    assigns = {k: {a.target.name for a in b.find_insts(ir.Assign)} for k, b in blocks.items()}
    names = {name for found in assigns.values() for name in found if not name.startswith("$")}
    missing: dict[int, set[str]] = {label: set() for label in blocks}  # on entering each block
    missing[min(blocks)], waiting = names, [min(blocks)]
    while waiting:
        label = waiting.pop()
        for following, _ in graph.successors(label):
            if new := missing[label] - assigns[label] - missing[following]:
                missing[following] |= new
                waiting.append(following)

    found = set()
    for label, block in blocks.items():
        for statement in block.body:
            found |= missing[label] & _reads(statement)
            if isinstance(statement, ir.Assign):
                missing[label].discard(statement.target.name)
    return found


def _bound_while_loops(function: Any) -> None:
    """Count each one's rounds, and raise an error after too many."""
    for loop in function.variable_lifetime.cfg.loops().values():
        header = function.blocks[loop.header]
        if any(header.find_exprs("iternext")):
            continue
        loc, name = header.loc, function.func_id.code.co_name
        rounds = header.scope.redefine("while_rounds", loc)
        for label in loop.entries:
            start_at_zero = ir.Assign(ir.Const(0, loc), rounds, loc)
            function.blocks[label].insert_before_terminator(start_at_zero)
        text = f"A while loop in `{name}`, near line {loc.line}, never ends."
        statements, message = header.body, header.scope.make_temp(loc)
        header.body = [ir.Assign(ir.Const(text, loc), message, loc)]
        header.append(ir.Assign(_call(_next_round, [rounds, message], header, loc), rounds, loc))
        header.body += statements


@register_pass(mutates_CFG=False, analysis_only=False)
class AsPython(FunctionPass):
    """numba reads an unassigned variable as 0. In `a += b`, it checks neither that b has a's shape
    nor that b is not a view of a. And nothing can interrupt its while loops."""

    _name = "as_python"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        entry = function.blocks[min(function.blocks)]
        flags = {
            name: entry.scope.redefine(f"{name}_is_assigned", entry.loc)
            for name in sorted(_perhaps_unassigned(function))
        }
        for block in function.blocks.values():
            statements, block.body = block.body, []
            if block is entry:
                for flag in flags.values():
                    block.append(ir.Assign(ir.Const(False, block.loc), flag, block.loc))
            for statement in statements:
                value, loc = getattr(statement, "value", None), statement.loc
                for name in sorted(flags.keys() & _reads(statement)):
                    _call(_require_assigned, [flags[name]], block, loc)
                if isinstance(value, ir.Expr) and value.op == "inplace_binop":
                    value.rhs = _call(_unaliased, [value.lhs, value.rhs], block, loc)
                block.append(statement)
                if isinstance(statement, ir.Assign) and statement.target.name in flags:
                    block.append(ir.Assign(ir.Const(True, loc), flags[statement.target.name], loc))
        _bound_while_loops(function)
        function._definitions = build_definitions(function.blocks)
        return True
