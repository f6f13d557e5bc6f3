"""Getting a plain function ready for numba, or saying why it cannot be compiled."""

import ast
import dis
import inspect
import linecache
import os
import random
import re
import textwrap
import tokenize
import traceback
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.errors import TypingError

from tui_rl.jit import dependencies
from tui_rl.jit.kernels import Kernel
from tui_rl.user_code import LIBRARIES, file_of

GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
AFTER = " after "  # between a method's name and the class that `super` passes over
ADVICE = re.compile("«(.*?)»", re.S)

REMEDIES = {  # by what numba says
    "n(no|')t unify": "a value changes its type: give it one type on every path",
    r"setitem\(readonly|Cannot modify readonly": "a global array is changed: keep it in self",
    r"setitem\(array.*, Tuple\(": "a tuple has mixed types: store its items one at a time",
    "re-entrant": "a method calls itself: write a loop",
    "": "this cannot be compiled: write it as plain loops over numbers and arrays",
}


def refusal(advice: str, file: str = "", line: int | None = None) -> TypingError:
    """The marks let `explain` find the advice, however numba wraps the error."""
    return TypingError(f'File "{file}", line {line}: ' * bool(file) + f"«{advice}»")


def explain(error: Exception) -> str:
    """One line from numba's many: the user's own line, and what stands in the way."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    places = re.findall(r'File "([^"]+)", line (\d+)|at (\S+\.py) \((\d+)\)', text)
    files = [(os.path.abspath(a or c), b or d) for a, b, c, d in places]
    files = [(file, line) for file, line in files if os.path.basename(file) != "<string>"]
    own = [place for place in (*files, *_places_in(error)) if not place[0].startswith(LIBRARIES)]
    where = f"{os.path.basename(own[0][0])}, line {own[0][1]}: " if own else ""
    if advice := ADVICE.search(text):
        return where + advice[1]
    if name := re.search(r"Untyped global name '(\w+)'|Unknown attribute '(\w+)'", text):
        return f"{where}compiled code cannot use `{name[1] or name[2]}`: use numbers and arrays"
    if name := re.search(r"NameError: name '(\w+)'", text):
        return f"{where}`{name[1]}` is not defined"
    return where + next(advice for sign, advice in REMEDIES.items() if re.search(sign, text))


def _places_in(error: Exception) -> list[tuple[str, int]]:
    """The statements that numba was working on, for an error whose text names none."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    things = (frame.f_locals.get(name) for frame in frames[::-1] for name in ("inst", "constraint"))
    found = (getattr(thing, "loc", None) for thing in things)
    return [(loc.filename, loc.line) for loc in found if loc and loc.filename.endswith(".py")]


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
    value = value.__func__ if isinstance(value, staticmethod) else value
    if dependencies.package_of(value) in dependencies.KNOWN_TO_NUMBA or hasattr(
        value, "is_built_in"
    ):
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
        value = None
        for instruction in dis.get_instructions(code):
            name, line = instruction.argval, instruction.positions and instruction.positions.lineno
            if instruction.opname == "LOAD_GLOBAL":
                value = names.get(name, print if name == "print" else None)
            elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(
                value, ModuleType
            ):
                value = getattr(value, name, None)
            else:
                value = None
            if value is print:
                advice = "it prints: remove that, or record the value in `reports`"
                raise refusal(advice, code.co_filename, line)
            if isinstance(getattr(value, "__self__", value), GENERATORS):
                raise refusal(
                    "it draws from a global generator: use self.rng", code.co_filename, line
                )


def _without_super(code: CodeType, owner: type | None) -> CodeType:
    """numba has no `super`, so `super().f` becomes an attribute of `self` that `lowering` knows."""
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
