"""What an agent sees of a network, whichever back end holds the weights."""

from typing import Any

from tui_rl.arrays import zeros
from tui_rl.jit import Compiled, link, python_link
from tui_rl.maths.random import Random
from tui_rl.nets.architecture import Architecture, Inputs
from tui_rl.nets.early_start import EarlyStart
from tui_rl.settings import Choice, Code, Convolutions, Device, Layers, Switch

HIDDEN = Layers("hidden", "64x64", "Widths of the hidden layers.")
ACTIVATION = Choice("activation", "relu", "The hidden units' function.", options=("relu", "tanh"))
CONV = Convolutions(
    "conv",
    "auto",
    "Convolutions before the hidden layers: filters, kernel and stride. auto goes by size.",
    when=("pictures", True),
)
LAYER_NORM = Switch("layer_norm", False, "Standardise each hidden layer before its activation.")
ORTHOGONAL = Switch(
    "orthogonal", False, "Start from orthogonal weights, and a policy that favours no action."
)
BACKEND = (
    Choice(
        "backend",
        "compiled",
        "What runs the networks. torch is for large pictures, your own module or a GPU.",
        options=("compiled", "torch"),
    ),
    Device("device", "cpu", "Where torch trains: cpu, cuda or cuda:N.", when=("backend", "torch")),
    Code(
        "network",
        None,
        "Your own torch module, as FILE.py:Class. It is called with (inputs, outputs).",
        when=("backend", "torch"),
    ),
)


class Network(Compiled):
    """A function from up to `rows` inputs to their outputs, with its own Adam.

    initialise(rng)                            draw new weights
    predict(inputs)                            the outputs, valid until the next call
    forward(inputs)                            the same, to learn from with one of the next two
    backward(inputs, gradient, lr, max_norm)   one Adam step, from a loss's gradient at the outputs;
                                               returns the gradient's norm, or inf on divergence
    input_gradient(gradient)                   the loss's gradient at the inputs
    soft_update(tau)                           weights ← (1−τ)·weights + τ·those of `source`
    keep_best()                                set the weights aside as the best so far
    """

    def __init__(
        self,
        settings: Any,
        inputs: Inputs | int,
        outputs: int,
        rows: int,
        source: "Network | None" = None,
        head_gain: float = 1.0,
        is_twin: bool = False,
    ) -> None:
        from tui_rl.nets import second_core  # these load numba, which a list of the agents must not
        from tui_rl.nets.conv import compiled_model
        from tui_rl.nets.matmul import Products

        plan = Architecture.read(settings, inputs, outputs, head_gain)
        source_model = source.model if source else None
        self.model: Any
        connect: Any
        if getattr(settings, "backend", "compiled") == "torch":
            from tui_rl.nets.torch_model import TorchModel

            self.model = TorchModel(plan, settings.network, settings.device, source_model)
            connect, initialise = python_link, self.model.initialise
            size, products = 0, None
        else:
            size = plan.largest_product(rows)
            is_large = size >= second_core.LARGE_PRODUCT and not is_twin
            kind = second_core.SharedProducts if is_large else Products
            products = kind(max(rows, *plan.sizes))
            self.model, initialise = compiled_model(plan, rows, source_model, products)
            connect = link
        self.initialise = connect(initialise, Random())
        self.keep_best = connect(self.model.keep_best)
        self._connect(self.model, connect)
        self._is_large_twin = is_twin and size >= second_core.LARGE_TWIN
        # A tuple, which compiled code cannot see, so that it is the same for any size of network.
        self._shared: tuple[Any, ...] = (products,) if hasattr(products, "handover") else ()

    def _connect(self, model: Any, connect: Any) -> None:
        matrix = zeros(1, 1)
        self.predict = connect(model.predict, matrix, returns=matrix)
        self.forward = connect(model.forward, matrix, returns=matrix)
        self.backward = connect(model.backward, matrix, matrix, 0.0, 0.0, returns=0.0)
        self.input_gradient = connect(model.input_gradient, matrix, returns=matrix)
        self.soft_update = connect(model.soft_update, 0.0)

    def early_start(self) -> EarlyStart:
        """For the second of two twins, which a second core can run while the first is called."""
        from tui_rl.nets.second_core import SharedTwin

        if not self._is_large_twin:
            return EarlyStart()
        twin = SharedTwin(self)
        self._shared = (twin,)
        self._connect(twin, link)
        return EarlyStart(twin)

    def shared_work(self) -> tuple[Any, ...]:
        """What a helper on a second core can serve."""
        return self._shared

    def policy_parts(self) -> dict[str, Any]:
        return {"state_dict": self.model.state_dict(), **self.model.description()}
