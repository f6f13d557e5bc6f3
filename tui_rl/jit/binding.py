"""Getting a plain function ready for numba, or saying why it cannot be compiled."""

import ast
import dis
import inspect
import os
import re
import textwrap
from types import CellType, FunctionType, ModuleType
from typing import Any

from numba.core.errors import TypingError

from tui_rl.jit import dependencies
from tui_rl.jit.kernels import Kernel
from tui_rl.user_code import LIBRARIES

# numba would compile these, but they would escape the checkpoint, or write over the screen.
REFUSED = {
    "print": "it prints: remove that, or record the value in `reports`",
    "random": "it draws from a global generator: use self.rng",
}
ADVICE = re.compile("«(.*?)»", re.S)


def refusal(advice: str, file: str = "", line: int | None = None) -> TypingError:
    """The marks let `explain` find the advice, however numba wraps the error."""
    return TypingError(f'File "{file}", line {line}: ' * bool(file) + f"«{advice}»")


def explain(error: Exception) -> str:
    """One line from numba's many: the user's own line, and what stands in the way."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    places = re.findall(r'File "([^"]+)", line (\d+)|at (\S+\.py) \((\d+)\)', text)
    files = [(os.path.abspath(a or c), b or d) for a, b, c, d in places]
    own = [(file, line) for file, line in files if not file.startswith(LIBRARIES)]
    where = f"{os.path.basename(own[0][0])}, line {own[0][1]}: " if own else ""
    if advice := ADVICE.search(text):
        return where + advice[1]
    if name := re.search(r"Untyped global name '(\w+)'|Unknown attribute '(\w+)'", text):
        return f"{where}compiled code cannot use `{name[1] or name[2]}`: use numbers and arrays"
    if "Cannot unify" in text or "Can't unify" in text:
        return f"{where}a value changes its type: give it one type on every path"
    return f"{where}this cannot be compiled: write it as plain loops over numbers and arrays"


def bound(function: Any) -> FunctionType:
    """A copy in which every function that it calls is a kernel."""
    _refuse_side_effects(function)
    code, names = function.__code__, dependencies.globals_read(function)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    names |= {name: cell.cell_contents for name, cell in cells.items()}
    if "super" in code.co_names:
        code = _without_super(function, names)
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


def _refuse_side_effects(function: FunctionType) -> None:
    for code in dependencies.code_objects(function.__code__):
        previous = None
        for instruction in dis.get_instructions(code):
            name = instruction.argval if isinstance(instruction.argval, str) else ""
            value = function.__globals__.get(name) if "GLOBAL" in instruction.opname else None
            owner = getattr(value, "__self__", value)
            draws = "random" in str(getattr(owner, "__module__", getattr(owner, "__name__", "")))
            draws &= dependencies.package_of(owner) in ("numpy", "random")
            if draws or (name == "random" and dependencies.package_of(previous) == "numpy"):
                advice = REFUSED["random"]
            elif name == "print" and "GLOBAL" in instruction.opname:
                advice = REFUSED["print"]
            else:
                previous = value
                continue
            line = instruction.positions and instruction.positions.lineno
            raise refusal(advice, code.co_filename, line)


def _without_super(function: FunctionType, names: dict[str, Any]) -> Any:
    """numba has no `super`, so `super().f(x)` becomes a call of the base class's `f(self, x)`."""
    code, owner = function.__code__, names.pop("__class__", None)
    try:
        lines, first = inspect.getsourcelines(function)
        tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    except (OSError, SyntaxError):
        raise refusal("its source is not at hand: call Base.method(self, …), not super()") from None
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(ast.Call(ast.Name("super")), method)) if owner:
                inherited = (vars(b)[method] for b in owner.__mro__[1:] if method in vars(b))
                names[f"super_{method}"] = next(inherited, None)
                node.func = ast.Name(f"super_{method}", ast.Load())
                node.args.insert(0, ast.Name(code.co_varnames[0], ast.Load()))
    module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec")
    found = [c for c in dependencies.code_objects(module) if c.co_name == code.co_name]
    if not found or found[0].co_varnames != code.co_varnames:
        raise refusal("its file has changed since it was imported: import it again")
    return found[0]
