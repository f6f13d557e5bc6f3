"""Getting a plain function ready for numba."""

import ast
import dis
import inspect
import linecache
import random
import textwrap
import tokenize
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tui_rl.jit import dependencies
from tui_rl.jit.kernels import Kernel
from tui_rl.jit.refusals import refusal
from tui_rl.user_code import file_of

GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
LOAD_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
AFTER = " after "  # in Child, super().f becomes the attribute "f after Child"


def bound(function: Any) -> FunctionType:
    """A copy in which every function that it calls is a kernel."""
    code = function.__code__.replace(co_filename=file_of(function.__code__, function.__globals__))
    names = dependencies.globals_read(function)
    _refuse_side_effects(code, names)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    names |= {name: cell.cell_contents for name, cell in cells.items()}
    if "super" in code.co_names:
        code = _without_super(code, names.pop("__class__", None))
    names = {name: _compilable(value, function) for name, value in names.items()}
    closure = tuple(CellType(names[name]) for name in code.co_freevars)
    # numba names its symbols after the function, so two versions must not share a name.
    code = code.replace(co_qualname=f"{code.co_name}_{dependencies.fingerprint(function)}")
    return FunctionType(code, names | {"__name__": __name__}, None, function.__defaults__, closure)


def _compilable(value: Any, reader: FunctionType) -> Any:
    """A function becomes a kernel. A module or a class becomes a module of what `reader` uses."""
    value = value.__func__ if isinstance(value, staticmethod) else value
    is_known = dependencies.package_of(value) in dependencies.KNOWN_TO_NUMBA
    if is_known or hasattr(value, "is_built_in"):
        return value
    if isinstance(value, FunctionType):
        return Kernel(value) if dependencies.may_compile(value) else value
    members = dependencies.members_used(value, reader)
    if not members or (isinstance(value, type) and issubclass(value, tuple | BaseException)):
        return value
    stand_in = ModuleType(f"{value.__name__}_{id(reader)}")
    for name, member in members.items():
        if not isinstance(member, ModuleType | type):
            setattr(stand_in, name, _compilable(member, reader))
    return stand_in


def _refuse_side_effects(outer: CodeType, names: dict[str, Any]) -> None:
    """numba would compile these, but they would escape the checkpoint, or write over the screen."""
    for code in dependencies.code_objects(outer):
        value = None  # what the instructions so far have loaded, such as np.random.rand
        for instruction in dis.get_instructions(code):
            name = instruction.argval
            if instruction.opname == "LOAD_GLOBAL":
                value = names.get(name, print if name == "print" else None)
            elif instruction.opname in LOAD_ATTRIBUTE and isinstance(value, ModuleType):
                value = getattr(value, name, None)
            else:
                value = None
            if value is print:
                advice = "it prints: remove that, or record the value in `reports`"
            elif isinstance(getattr(value, "__self__", value), GENERATORS):
                advice = "it draws from a global generator: use self.rng"
            else:
                continue
            line = instruction.positions and instruction.positions.lineno
            raise refusal(advice, code.co_filename, line)


def _without_super(code: CodeType, owner: type | None) -> CodeType:
    """numba has no `super`, so `super().f` becomes an attribute of `self`, for `ObjectType`."""
    try:
        lines = inspect.getblock(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :])
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (SyntaxError, tokenize.TokenError):
        tree = ast.parse("")
    for node in ast.walk(ast.increment_lineno(tree, code.co_firstlineno - 1)):
        match node:
            case ast.Attribute(ast.Call(ast.Name("super"), []), method) if owner:
                node.value = ast.Name(code.co_varnames[0], ast.Load())
                node.attr = f"{method}{AFTER}{dependencies.class_key(owner)}"
    module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec")
    found = [c for c in dependencies.code_objects(module) if c.co_name == code.co_name]
    if not found or found[0].co_varnames != code.co_varnames:
        advice = "its source is not at hand: call Base.method(self, …), not super()"
        raise refusal(advice, code.co_filename, code.co_firstlineno)
    return found[0]
