"""The same network on torch. `Network` describes its methods."""

import copy
import inspect
import math
from typing import Any

import numpy as np
import torch
from torch import nn

from tui_rl.arrays import Floats
from tui_rl.errors import InputError
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import WEIGHT_LIMIT
from tui_rl.nets.architecture import Architecture
from tui_rl.nets.conv import compiled_model
from tui_rl.nets.devices import open_device
from tui_rl.user_code import resolve


class PictureNetwork(nn.Sequential):
    """Any `extra` numbers join the picture's features as they are flattened."""

    def forward(self, x: torch.Tensor, *extra: torch.Tensor) -> torch.Tensor:
        for layer in self:
            x = layer(x)
            if extra and isinstance(layer, nn.Flatten):
                x = torch.cat([x, *extra], dim=1)
        return x


class TorchModel:
    def __init__(
        self,
        plan: Architecture,
        own_module: str | None,
        device: str | None,
        source: "TorchModel | None",
    ) -> None:
        self._plan, self._own_module, self._source = plan, own_module, source
        self._device = open_device(device)
        self._takes_shape = bool(own_module and _takes_shape(resolve(own_module)))
        with torch.random.fork_rng(devices=[]):  # `initialise` replaces these weights
            self.module = self._build().to(self._device)
        self.best_module = copy.deepcopy(self.module)
        self._parameters = [p for p in self.module.parameters() if p.requires_grad]
        self._optimiser = torch.optim.Adam(self._parameters, fused=True)
        self._leaf = self._outputs = torch.empty(0)
        batch_norm = nn.modules.batchnorm._BatchNorm
        self._batch_norms = [part for part in self.module.modules() if isinstance(part, batch_norm)]

    def _build(self) -> nn.Module:
        plan, inputs = self._plan, self._plan.inputs
        if not self._own_module:
            layers = (getattr(nn, name)(*sizes) for name, *sizes in plan.torch_layers())
            return (PictureNetwork if plan.convolutions else nn.Sequential)(*layers)
        extra = [inputs.extra] if self._takes_shape and inputs.extra else []
        first = inputs.shape if self._takes_shape else inputs.size
        module = resolve(self._own_module)(first, plan.outputs, *extra)
        if not isinstance(module, nn.Module):
            raise InputError(f"{self._own_module} must be a torch.nn.Module.", "network")
        return module

    def initialise(self, rng: Random) -> None:
        if self._own_module:
            torch.manual_seed(rng.below(2**52))
            weights = self._build().state_dict()
        else:  # the compiled network's draw, so that a seed starts alike on both back ends
            twin, initialise = compiled_model(self._plan, rows=1)
            initialise(rng)
            weights = {name: torch.from_numpy(w) for name, w in twin.state_dict().items()}
        self.module.load_state_dict(weights)
        self._optimiser.state.clear()

    def predict(self, inputs: Floats) -> Floats:
        with torch.no_grad():
            return self._run(inputs, training=False)

    def forward(self, inputs: Floats) -> Floats:
        return self._run(inputs, training=True)

    def _arguments(self, rows: torch.Tensor) -> list[torch.Tensor]:
        """The observations in the shape that the module takes, then any numbers beside them."""
        inputs = self._plan.inputs
        if not (self._takes_shape or self._plan.convolutions):
            self._leaf = rows.requires_grad_(torch.is_grad_enabled())
            return [rows]
        x, self._leaf = rows.tensor_split([inputs.size - inputs.extra], dim=1)
        if self._takes_shape:
            x = x.unflatten(1, inputs.shape)
        else:
            x = x.unflatten(1, inputs.picture).movedim(4, 2).flatten(1, 2)
        return [x, self._leaf.requires_grad_(torch.is_grad_enabled())] if inputs.extra else [x]

    def _run(self, inputs: Floats, training: bool) -> Floats:
        """Dropout and batch statistics are for learning: not for acting, nor for targets."""
        if self._own_module:
            self.module.train(training)
            if len(inputs) == 1:  # one row has no statistics
                for layer in self._batch_norms:
                    layer.eval()
        self._outputs = self.module(*self._arguments(self._tensor(inputs)))
        wanted = (len(inputs), self._plan.outputs)
        if self._outputs.shape != wanted:
            raise InputError(
                f"{self._own_module} must return shape {wanted}, not {tuple(self._outputs.shape)}.",
                "network",
            )
        return np.ascontiguousarray(self._outputs.numpy(force=True), np.float32)

    def backward(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        self._optimiser.zero_grad()
        self._outputs[: len(gradient)].backward(self._tensor(gradient), inputs=self._parameters)
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        if math.isfinite(max_norm):
            nn.utils.clip_grads_with_norm_(self._parameters, max_norm, norm, foreach=True)
        self._optimiser.param_groups[0]["lr"] = lr
        self._optimiser.step()
        largest = nn.utils.get_total_norm(self._parameters, math.inf, foreach=True)
        return torch.where(largest <= WEIGHT_LIMIT, norm, math.inf).item()  # one wait for a GPU

    def input_gradient(self, gradient: Floats) -> Floats:
        outputs = self._outputs[: len(gradient)]
        (found,) = torch.autograd.grad(outputs, self._leaf, self._tensor(gradient))
        result = np.zeros((len(gradient), self._plan.inputs.size), np.float32)
        result[:, -found.shape[1] :] = found[: len(gradient)].numpy(force=True)
        return result

    def soft_update(self, tau: float) -> None:
        assert self._source is not None
        sources = self._source.module.state_dict().values()
        for mine, theirs in zip(self.module.state_dict().values(), sources, strict=True):
            mine.copy_(mine.lerp(theirs, tau) if mine.is_floating_point() else theirs)

    def keep_best(self) -> None:
        self.best_module.load_state_dict(self.module.state_dict())

    def _tensor(self, array: Floats) -> torch.Tensor:
        """A copy, which does not wait for a GPU to finish its earlier work."""
        return torch.from_numpy(array).to(self._device, non_blocking=True, copy=True)

    def description(self) -> dict[str, Any]:
        if not self._own_module:  # only the user's class knows its layers
            return self._plan.policy_parts()
        return {"shape": self._plan.inputs.shape} if self._takes_shape else {}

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


def _takes_shape(maker: Any) -> bool:
    """A module whose first parameter is called `shape` gets its observations unflattened."""
    return next(iter(inspect.signature(maker).parameters), None) == "shape"
