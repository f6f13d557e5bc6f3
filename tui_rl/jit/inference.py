"""Shortcuts for numba's type inference, which asks the same questions many times over."""

import operator
from typing import Any

from numba.core import types
from numba.core.registry import cpu_target
from numba.core.typing import signature

from tui_rl.jit.object_types import LinkType, MethodType, ObjectType


def number_builtin(function: Any, arguments: Any) -> Any:
    """The result's type, for `min`, `max`, `int` or `float` of plain numbers. Otherwise None.

    `instructions` writes these in place. numba would compile a function for each mix of types.
    """
    builtin = getattr(function, "typing_key", None)
    if builtin is min or builtin is max:
        are_numbers = all(isinstance(kind, types.Integer | types.Float) for kind in arguments)
        if len(arguments) > 1 and are_numbers:
            return cpu_target.typing_context.unify_types(*map(types.unliteral, arguments))
    elif builtin is int and len(arguments) == 1:
        if isinstance(arguments[0], types.Integer):
            return types.unliteral(arguments[0])
        return types.intp if isinstance(arguments[0], types.Float | types.Boolean) else None
    elif builtin is float and len(arguments) == 1 and isinstance(arguments[0], types.Boolean):
        return types.float64  # numba lacks float(True), and rewards are often written so
    return None


class _TypingContext:
    """numba's typing context, with its answers cached."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._answers: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        if not isinstance(kind, ObjectType):
            return self._context.resolve_getattr(kind, name)
        if (kind, name) not in self._answers:
            self._answers[kind, name] = self._context.resolve_getattr(kind, name)
        return self._answers[kind, name]

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if _ignores_constants(function, arguments):
            arguments = map(_without_constants, arguments)
        arguments = tuple(arguments)
        question = (function, arguments, *keywords.items())
        if answer := self._answers.get(question):
            return answer
        if not keywords and (result := number_builtin(function, arguments)):
            return signature(result, *map(types.unliteral, arguments))
        answer = self._context.resolve_function_type(function, arguments, keywords)
        if answer and _is_the_same_for_every_caller(function, answer):
            self._answers[question] = answer
        return answer

    def resolve_setitem(self, target: Any, index: Any, value: Any) -> Any:
        setitem = self._context.resolve_value_type(operator.setitem)
        return self.resolve_function_type(setitem, (target, index, value), {})


def _ignores_constants(function: Any, arguments: Any) -> bool:
    """numba gives each constant a type of its own, so f(0) and f(1) would be compiled apart."""
    if isinstance(function, types.Dispatcher):
        return True
    is_operator = getattr(getattr(function, "typing_key", None), "__module__", "") == "_operator"
    return is_operator and isinstance(arguments[0], types.Number | types.Array)


def _without_constants(kind: Any) -> Any:
    return types.unliteral(kind) if isinstance(kind, types.IntegerLiteral) else kind


def _is_the_same_for_every_caller(function: Any, call: Any) -> bool:
    """What numba has written in Python, such as `np.sum`, is compiled with its caller's flags."""
    if isinstance(function, types.Function):
        return function._impl_keys.get(call.args) is function.typing_key
    return isinstance(function, types.Dispatcher | types.NumberClass | MethodType | LinkType)


TYPING = _TypingContext(cpu_target.typing_context)
