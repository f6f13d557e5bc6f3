"""The shape of a network, which both back ends and exported policies are built from."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from tui_rl.errors import InputError
from tui_rl.settings import convolutions, widths

LARGE_SIDE = 36
# By the least length of the picture's shorter side: Mnih et al.'s (2015), one between, MinAtar's.
USUAL_CONVOLUTIONS = {LARGE_SIDE: "32k8s4x64k4s2x64k3", 16: "16k4s2x32k3s2", 0: "16k3"}


class Picture(NamedTuple):
    """An observation's axes. Its channels may come before its pixels, after them, or both."""

    before: int
    height: int
    width: int
    after: int

    @property
    def channels(self) -> int:
        return self.before * self.after

    @property
    def side(self) -> int:
        return min(self.height, self.width)


class Inputs(NamedTuple):
    """A network's row holds an observation of this shape, then `extra` numbers: an action."""

    shape: tuple[int, ...]
    picture: Picture | None = None
    extra: int = 0

    @classmethod
    def of(cls, inputs: "Inputs | int") -> "Inputs":
        return inputs if isinstance(inputs, Inputs) else cls((inputs,))

    @property
    def size(self) -> int:
        return math.prod(self.shape) + self.extra

    def beside(self, extra: int) -> "Inputs":
        """The same, with room for so many more numbers after the observation."""
        return self._replace(extra=self.extra + extra)


class Convolution(NamedTuple):
    """A layer with no padding at the edges. `shape` is what it gives: filters, height, width."""

    channels: int
    kernel: int
    stride: int
    shape: tuple[int, int, int]


@dataclass(frozen=True)
class Architecture:
    is_constant = True

    inputs: Inputs
    convolutions: tuple[Convolution, ...]
    hidden: tuple[int, ...]
    outputs: int
    activation: str
    layer_norm: bool
    head_gain: float | None  # for an orthogonal start; None starts as torch's layers do

    @classmethod
    def read(
        cls, settings: Any, inputs: Inputs | int, outputs: int, head_gain: float = 1.0
    ) -> "Architecture":
        inputs = Inputs.of(inputs)
        layers = None if getattr(settings, "network", None) else getattr(settings, "conv", None)
        return cls(
            inputs,
            fit_convolutions(layers, inputs.picture),
            tuple(widths(settings.hidden)),
            outputs,
            getattr(settings, "activation", "relu"),
            getattr(settings, "layer_norm", False),
            head_gain if getattr(settings, "orthogonal", False) else None,
        )

    @property
    def sizes(self) -> list[int]:
        """The widths around the dense layers."""
        if not self.convolutions:
            return [self.inputs.size, *self.hidden, self.outputs]
        features = math.prod(self.convolutions[-1].shape) + self.inputs.extra
        return [features, *self.hidden, self.outputs]

    def largest_product(self, rows: int) -> int:
        """The multiplications in the largest dense layer, for so many rows."""
        return rows * max(fan_in * units for fan_in, units in pairwise(self.sizes))

    def torch_layers(self) -> list[tuple[Any, ...]]:
        """For a Sequential: the name of each of torch's modules, and its arguments."""

        def activation(*shape: int) -> list[tuple[Any, ...]]:
            unit = "ReLU" if self.activation == "relu" else "Tanh"
            return [("LayerNorm", shape), (unit,)] if self.layer_norm else [(unit,)]

        layers: list[tuple[Any, ...]] = []
        for channels, kernel, stride, shape in self.convolutions:
            layers += [("Conv2d", channels, shape[0], kernel, stride), *activation(*shape)]
        if layers:
            layers.append(("Flatten",))
        for fan_in, units in zip(self.sizes, self.hidden, strict=False):
            layers += [("Linear", fan_in, units), *activation(units)]
        return [*layers, ("Linear", self.hidden[-1], self.outputs)]

    def policy_parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"layers": self.torch_layers()}
        if self.convolutions:
            return parts | {"picture": tuple(self.inputs.picture or ())}
        plain = {"sizes": self.sizes, "activation": self.activation}
        return parts if self.layer_norm else parts | plain


def fit_convolutions(layers: str | None, picture: Picture | None) -> tuple[Convolution, ...]:
    if not (layers and picture):
        return ()
    if layers == "auto":
        layers = next(text for side, text in USUAL_CONVOLUTIONS.items() if picture.side >= side)
    found = []
    channels, height, width = picture.channels, picture.height, picture.width
    for filters, kernel, stride in convolutions(layers):
        if kernel > min(height, width):
            raise InputError(
                f"conv={layers}: a kernel of {kernel} does not fit the {height}×{width} pixels "
                "that reach it.",
                "conv",
            )
        height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        found.append(Convolution(channels, kernel, stride, (filters, height, width)))
        channels = filters
    return tuple(found)
