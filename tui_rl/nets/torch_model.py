"""The same network on torch. `Network` describes its methods."""

import copy
import math
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from tui_rl.arrays import Floats
from tui_rl.errors import InputError, quoted
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import WEIGHT_LIMIT
from tui_rl.nets.mlp import Mlp
from tui_rl.user_code import resolve


def check_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or "cpu")
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        if name and name.startswith("cuda") and not torch.cuda.is_available():
            reason = f"torch {torch.__version__} finds no CUDA GPU on this machine"
        raise InputError(f"device {quoted(name)}: {reason}. Use device=cpu.", "device") from None
    return device


class TorchModel:
    def __init__(
        self,
        sizes: list[int],
        activation: str,
        own_module: str | None,
        device: str | None,
        source: "TorchModel | None",
    ) -> None:
        self._sizes, self._activation, self._own_module = sizes, activation, own_module
        self._device = check_device(device)
        self._source = source
        with torch.random.fork_rng(devices=[]):  # `initialise` draws the weights that count
            self.module = self._build().to(self._device)
        self.best_module = copy.deepcopy(self.module)
        self._parameters = [p for p in self.module.parameters() if p.requires_grad]
        self._optimiser = torch.optim.Adam(self._parameters, fused=True)
        self._inputs = self._outputs = torch.empty(0)
        batch_norm = nn.modules.batchnorm._BatchNorm
        self._batch_norms = [part for part in self.module.modules() if isinstance(part, batch_norm)]

    def _build(self) -> nn.Module:
        if self._own_module:
            module = resolve(self._own_module)(self._sizes[0], self._sizes[-1])
            if not isinstance(module, nn.Module):
                raise InputError(f"{self._own_module} must be a torch.nn.Module.", "network")
            return module
        unit = nn.ReLU if self._activation == "relu" else nn.Tanh
        layers = [part for pair in pairwise(self._sizes) for part in (nn.Linear(*pair), unit())]
        return nn.Sequential(*layers[:-1])

    def initialise(self, rng: Random) -> None:
        if self._own_module:
            torch.manual_seed(rng.below(2**52))
            weights = self._build().state_dict()
        else:  # the compiled network's draw, so that a seed starts alike on both back ends
            twin = Mlp(self._sizes, self._activation, rows=1)
            twin.initialise(rng)
            weights = {name: torch.from_numpy(w) for name, w in twin.state_dict().items()}
        self.module.load_state_dict(weights)
        self._optimiser.state.clear()

    def predict(self, inputs: Floats) -> Floats:
        with torch.no_grad():
            return self._run(torch.tensor(inputs, device=self._device), training=False)

    def forward(self, inputs: Floats) -> Floats:
        self._inputs = torch.tensor(inputs, device=self._device, requires_grad=True)
        return self._run(self._inputs, training=True)

    def _run(self, inputs: torch.Tensor, training: bool) -> Floats:
        """Dropout and batch statistics are for learning: not for acting, nor for targets."""
        if self._own_module:
            self.module.train(training)
            for layer in self._batch_norms if len(inputs) == 1 else ():
                layer.eval()  # one row has no statistics
        self._outputs = self.module(inputs)
        if self._outputs.shape != (len(inputs), self._sizes[-1]):
            raise InputError(
                f"{self._own_module} must return shape {(len(inputs), self._sizes[-1])}, "
                f"not {tuple(self._outputs.shape)}.",
                "network",
            )
        return np.ascontiguousarray(self._outputs.numpy(force=True), np.float32)

    def backward(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        self._optimiser.zero_grad()
        self._outputs[: len(gradient)].backward(self._tensor(gradient), inputs=self._parameters)
        norm = nn.utils.clip_grad_norm_(self._parameters, min(max_norm, 1e30), foreach=True)
        self._optimiser.param_groups[0]["lr"] = lr
        self._optimiser.step()
        with torch.no_grad():
            largest = nn.utils.parameters_to_vector(self._parameters).abs().max()
        return float(norm) if largest <= WEIGHT_LIMIT else math.inf

    def input_gradient(self, gradient: Floats) -> Floats:
        outputs = self._outputs[: len(gradient)]
        (result,) = torch.autograd.grad(outputs, self._inputs, self._tensor(gradient))
        return result[: len(gradient)].contiguous().numpy(force=True)

    def soft_update(self, tau: float) -> None:
        assert self._source is not None
        sources = self._source.module.state_dict().values()
        for mine, theirs in zip(self.module.state_dict().values(), sources, strict=True):
            mine.copy_(mine.lerp(theirs, tau) if mine.is_floating_point() else theirs)

    def keep_best(self) -> None:
        self.best_module.load_state_dict(self.module.state_dict())

    def _tensor(self, array: Floats) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    def state_dict(self) -> dict[str, Any]:
        return {name: value.numpy(force=True) for name, value in self.module.state_dict().items()}

    def save_state(self) -> dict[str, Any]:
        """Everything that resuming needs, as arrays."""
        tensors = {f"module.{k}": v for k, v in self.module.state_dict().items()}
        tensors |= {f"best_module.{k}": v for k, v in self.best_module.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"adam.{index}.{k}": v for k, v in moments.items()}
        return {name: np.array(value.numpy(force=True)) for name, value in tensors.items()}

    def use_best(self) -> None:
        self.module.load_state_dict(self.best_module.state_dict())

    def load_state(self, arrays: dict[str, Any]) -> None:
        def under(prefix: str) -> dict[str, torch.Tensor]:
            found = {k: v for k, v in arrays.items() if k.startswith(prefix)}
            return {k.removeprefix(prefix): torch.tensor(v) for k, v in found.items()}

        self.module.load_state_dict(under("module."))
        self.best_module.load_state_dict(under("best_module."))
        moments = {i: under(f"adam.{i}.") for i in range(len(self._parameters))}
        state = {index: found for index, found in moments.items() if found}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
