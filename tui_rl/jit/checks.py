"""Refusing what numba would compile, but not as Python runs it."""

import operator
from typing import Any

import numpy as np
from numba.core import ir, types
from numba.core.compiler_machinery import AnalysisPass, register_pass

from tui_rl.jit.object_types import NUMBER, ObjectType
from tui_rl.jit.refusals import refusal


@register_pass(mutates_CFG=False, analysis_only=True)
class Checks(AnalysisPass):
    _name = "checks"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function, typemap = state.func_ir, state.typemap
        for block in function.blocks.values():
            for statement in block.body:
                for check in CHECKS:
                    if advice := check(statement, function, typemap):
                        raise refusal(advice, statement.loc.filename, statement.loc.line)
        return False


# Each check returns advice for a statement that it refuses, and otherwise None.


def _assignment(statement: Any, function: Any, typemap: Any) -> str | None:
    """An attribute keeps the type that __init__ gave it, and an array keeps its memory."""
    if not isinstance(statement, ir.SetAttr):
        return None
    owner, given = typemap[statement.target.name], typemap[statement.value.name]
    if not isinstance(owner, ObjectType):
        return None
    name = statement.attr
    _, field = owner.fields.get(name, (0, None))
    if field == types.boolean and not isinstance(given, types.Boolean):
        return f"`{name}` starts as True or False: start it as a number in __init__"
    if field == types.int64 and isinstance(given, types.Float):
        return f"`{name}` starts as a whole number: start it as 0.0 in __init__"
    if isinstance(field, NUMBER) or _is_augmented(function, statement):
        return None
    return f"`{name}` is replaced: change it in place, as in {name}[:] = …"


def _is_augmented(function: Any, statement: Any) -> bool:
    """As in self.w += x, which assigns the very array that was there."""
    change = _definition(function, statement.value)
    if getattr(change, "op", "") != "inplace_binop":
        return False
    before = _definition(function, change.lhs)
    if getattr(before, "op", "") != "getattr" or before.attr != statement.attr:
        return False
    owner = _definition(function, before.value)
    is_same = owner is not None and owner is _definition(function, statement.target)
    return is_same or before.value.name == statement.target.name


def _definition(function: Any, variable: Any) -> Any:
    try:
        return function.get_definition(variable)
    except KeyError:  # it has several
        return None


def _index(statement: Any, function: Any, typemap: Any) -> str | None:
    """numba checks an index that is a number, but not an array of them."""
    access = statement if isinstance(statement, ir.SetItem) else getattr(statement, "value", None)
    if not (isinstance(access, ir.SetItem) or getattr(access, "op", "") == "getitem"):
        return None
    index = typemap[access.index.name]  # type: ignore[union-attr]
    parts = index if isinstance(index, types.BaseTuple) else [index]
    listed = any(isinstance(part, types.Array | types.List) for part in parts)
    return "an array is used as an index: write a loop" if listed else None


def _power(statement: Any, function: Any, typemap: Any) -> str | None:
    """numba makes 2 ** -1 a whole number, 0."""
    power: Any = getattr(statement, "value", None)
    is_binary = getattr(power, "op", "") in ("binop", "inplace_binop")
    if not is_binary or power.fn not in (operator.pow, operator.ipow):
        return None
    if not all(isinstance(typemap[x.name], types.Integer) for x in (power.lhs, power.rhs)):
        return None
    if isinstance(power.static_rhs, int) and power.static_rhs >= 0:
        return None
    return "a whole number's power may be negative: write 2.0 ** n, not 2 ** n"


def _recursion_or_flat(statement: Any, function: Any, typemap: Any) -> str | None:
    """Nothing checks the depth of the stack, or an index into `flat`."""
    made = typemap[statement.target.name] if isinstance(statement, ir.Assign) else None
    if isinstance(made, types.RecursiveCall):
        return "a function calls itself: write a loop"
    if isinstance(made, types.NumpyFlatType):
        return "`flat` is used: write ravel()"
    return None


def _output(statement: Any, function: Any, typemap: Any) -> str | None:
    """numba does not check the size of a ufunc's `out`."""
    call: Any = getattr(statement, "value", None)
    if getattr(call, "op", "") != "call":
        return None
    callee = getattr(typemap[call.func.name], "typing_key", None)
    has_output = isinstance(callee, np.ufunc) and len(call.args) + len(call.kws) > callee.nin
    return "it gives NumPy an output array: write out[:] = …" if has_output else None


CHECKS = (_assignment, _index, _power, _recursion_or_flat, _output)
