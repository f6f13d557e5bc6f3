"""Teaches numba to use dual numbers."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_cast
from numba.core.typeconv import Conversion
from numba.extending import make_attribute_wrapper, models, register_model, type_callable

from tui_rl.errors import TrialError
from tui_rl.jit.dual import BINARY, UNARY, Dual, as_dual, as_loss, exp, log
from tui_rl.jit.object_types import NUMBER

COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge)
IN_PLACE = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
}


class DualType(types.Type):
    def can_convert_from(self, typing_context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, NUMBER) else None


DUAL = DualType("dual")


@register_model(DualType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: DualType) -> None:
        super().__init__(manager, kind, [("value", types.float64), ("slope", types.float64)])


make_attribute_wrapper(DualType, "value", "value")
make_attribute_wrapper(DualType, "slope", "slope")


def _make(context: Any, builder: Any, kinds: Any, numbers: Any) -> Any:
    floats = [
        context.cast(builder, n, k, types.float64) for k, n in zip(kinds, numbers, strict=True)
    ]
    return cgutils.make_anonymous_struct(builder, floats)


@lower_cast(types.Number, DualType)
@lower_cast(types.Boolean, DualType)
def _constant(context: Any, builder: Any, kind: Any, dual: Any, number: Any) -> Any:
    zero = context.get_constant(types.float64, 0.0)
    return _make(context, builder, (kind, types.float64), (number, zero))


type_callable(Dual)(lambda context: lambda value, slope: DUAL)
lower_builtin(Dual, types.Any, types.Any)(
    lambda context, builder, call, args: _make(context, builder, call.args, args)
)
type_callable(as_dual)(lambda context: lambda x: DUAL(DUAL))
lower_builtin(as_dual, DualType)(lambda context, builder, call, args: args[0])
type_callable(as_loss)(lambda context: lambda x: DUAL(x))
lower_builtin(as_loss, DualType)(lambda context, builder, call, args: args[0])


@lower_builtin(as_loss, types.Number)
def _without_gradient(context: Any, builder: Any, call: Any, args: Any) -> Any:
    with builder.if_then(cgutils.true_bit):
        message = "The loss is a plain number, so nothing can learn from it. Leave out `.value`."
        context.call_conv.return_user_exc(builder, TrialError, (message,))
    return context.get_constant_null(DUAL)


def _register(function: Any, rule: Callable[..., Any], count: int, result: Any) -> None:
    """A plain number among the arguments is cast to a constant."""
    call = result(*[DUAL] * count)

    def typed(*kinds: Any) -> Any:
        fits = all(isinstance(kind, (DualType, *NUMBER)) for kind in kinds)
        return call if fits and DUAL in kinds and len(kinds) == count else None

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return context.compile_internal(builder, rule, call, args)

    typer = (lambda a: typed(a)) if count == 1 else (lambda a, b: typed(a, b))
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[DualType] * count)(lower)


for _function, _rule in (BINARY | {k: BINARY[v] for k, v in IN_PLACE.items()}).items():
    _register(_function, _rule, 2, types.boolean if _function in COMPARISONS else DUAL)
for _function, _unary in (UNARY | {np.exp: exp, np.log: log}).items():
    _register(_function, _unary, 1, DUAL)
_register(min, lambda a, b: b if b.value < a.value else a, 2, DUAL)
_register(max, lambda a, b: b if b.value > a.value else a, 2, DUAL)
