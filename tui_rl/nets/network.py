"""What an agent sees of a network, whichever back end holds the weights."""

from typing import Any

from tui_rl.arrays import zeros
from tui_rl.jit import Compiled, link
from tui_rl.maths.random import Random
from tui_rl.settings import Choice, Layers, Settings, Word, widths

HIDDEN = Layers("hidden", "64x64", "Widths of the hidden layers.")
ACTIVATION = Choice("activation", "relu", "The hidden units' function.", options=("relu", "tanh"))
BACKEND_SETTINGS = (
    Choice(
        "backend",
        "compiled",
        "What runs the networks. torch is much slower, but takes your own module and a GPU.",
        options=("compiled", "torch"),
    ),
    Word("device", "cpu", "Where torch trains: cpu, cuda or cuda:N.", when=("backend", "torch")),
    Word(
        "network",
        None,
        "Your own torch module, as FILE.py:Class. It is called with (inputs, outputs).",
        when=("backend", "torch"),
    ),
)


class Network(Compiled):
    """A function from up to `rows` inputs to their outputs, with its own Adam.

    A loss is given to it as the loss's gradient at the outputs of the latest `forward`.

    start(rng)                               draw new weights
    forward(inputs)                          the outputs, valid until the next call
    descend(inputs, gradient, lr, max_norm)  one Adam step; the gradient's norm, inf if diverged
    input_gradient(gradient)                 the loss's gradient at the inputs
    follow(tau)                              weights ← (1−τ)·weights + τ·the leader's
    keep_best()                              set the weights aside as the best so far
    """

    def __init__(
        self, settings: Settings, inputs: int, outputs: int, rows: int, leader: Any = None
    ) -> None:
        sizes = [inputs, *widths(settings.hidden), outputs]
        activation = getattr(settings, "activation", "relu")
        leading = leader.model if leader else None
        self.model: Any
        if getattr(settings, "backend", "compiled") == "torch":
            from tui_rl.nets.torch_model import TorchModel

            self.model = TorchModel(sizes, activation, settings.network, settings.device, leading)
        else:
            from tui_rl.nets.mlp import Mlp

            self.model = Mlp(sizes, activation, rows, leading)

        matrix = zeros(1, 1)
        self.start = link(self.model.start, Random())
        self.forward = link(self.model.forward, matrix)
        self.descend = link(self.model.descend, matrix, matrix, 0.0, 0.0)
        self.input_gradient = link(self.model.input_gradient, matrix)
        self.follow = link(self.model.follow, 0.0)
        self.keep_best = link(self.model.keep_best)
