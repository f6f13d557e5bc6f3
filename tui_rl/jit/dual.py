"""Dual numbers: a value with its derivative, so that a loss needs no gradient worked out by hand.

They take + − × ÷ and powers, comparisons, `abs`, `min` and `max`, and the functions here.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tui_rl.jit.kernels import built_in


@built_in
class Dual:
    """`Dual(x, 1.0)` is the variable. A function of it has its derivative in `slope`."""

    __slots__ = ("slope", "value")

    def __init__(self, value: Any, slope: Any) -> None:
        self.value, self.slope = np.float64(value), np.float64(slope)

    if TYPE_CHECKING:  # the rules below supply these

        def __add__(self, other: Any) -> "Dual": ...
        def __neg__(self) -> "Dual": ...
        def __le__(self, other: Any) -> bool: ...

        __sub__ = __mul__ = __truediv__ = __pow__ = __radd__ = __rsub__ = __rmul__ = __add__
        __abs__ = __neg__

    def __array_ufunc__(self, function: Any, method: str, *operands: Any) -> Any:
        """For `np.exp` and `np.log`, and arithmetic with a NumPy number on the left."""
        if function not in UFUNCS:
            return float(self)
        return UFUNCS[function](*map(as_dual, operands))

    def __float__(self) -> float:
        raise TypeError("this would lose the gradient: use exp, log or clip from agents.parts")


@built_in
def as_dual(x: Any) -> Dual:
    """A plain number is a constant."""
    return x if isinstance(x, Dual) else Dual(x, 0.0)


@built_in
def as_loss(x: Any) -> Dual:
    """As `as_dual`. Compiled, it also refuses a loss that is a plain number on every path."""
    return as_dual(x)


def exp(x: Any) -> Any:
    """In single precision, as the networks are."""
    x = as_dual(x)
    value = np.exp(np.float32(x.value))
    return Dual(value, value * x.slope)


def log(x: Any) -> Any:
    x = as_dual(x)
    return Dual(np.log(x.value), x.slope / x.value)


def clip(x: Any, low: float, high: float) -> Any:
    x = as_dual(x)
    if x.value < low:
        return Dual(low, 0.0)
    if x.value > high:
        return Dual(high, 0.0)
    return x


def _power(a: Dual, b: Dual) -> Dual:
    slope = b.value * a.value ** (b.value - 1.0) * a.slope
    if b.slope != 0.0:
        slope += a.value**b.value * np.log(a.value) * b.slope
    return Dual(a.value**b.value, slope)


# The rules, which serve Python and compiled code alike.
BINARY: dict[Any, Callable[[Dual, Dual], Any]] = {
    operator.add: lambda a, b: Dual(a.value + b.value, a.slope + b.slope),
    operator.sub: lambda a, b: Dual(a.value - b.value, a.slope - b.slope),
    operator.mul: lambda a, b: Dual(a.value * b.value, a.slope * b.value + a.value * b.slope),
    operator.truediv: lambda a, b: Dual(
        a.value / b.value, (a.slope - a.value / b.value * b.slope) / b.value
    ),
    operator.pow: _power,
    operator.lt: lambda a, b: a.value < b.value,
    operator.le: lambda a, b: a.value <= b.value,
    operator.gt: lambda a, b: a.value > b.value,
    operator.ge: lambda a, b: a.value >= b.value,
}
UNARY: dict[Any, Callable[[Dual], Dual]] = {
    operator.neg: lambda a: Dual(-a.value, -a.slope),
    abs: lambda a: Dual(abs(a.value), -a.slope if a.value < 0.0 else a.slope),
}
UFUNCS: dict[Any, Callable[..., Any]] = {
    np.exp: exp,
    np.log: log,
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}

for _operator, _rule in BINARY.items():
    setattr(Dual, f"__{_operator.__name__}__", lambda a, b, f=_rule: f(a, as_dual(b)))
    setattr(Dual, f"__r{_operator.__name__}__", lambda a, b, f=_rule: f(as_dual(b), a))
for _operator, _unary in UNARY.items():
    setattr(Dual, f"__{_operator.__name__}__", _unary)
