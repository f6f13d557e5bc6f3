"""Convolutions, LayerNorm and orthogonal starts, against torch."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from tui_rl.agents.common import CONV
from tui_rl.envs import Box, Discrete, Task
from tui_rl.errors import InputError
from tui_rl.maths.random import Random
from tui_rl.nets.architecture import Inputs, Picture
from tui_rl.nets.network import Network

OUTPUTS, MOST_ROWS = 3, 14
PLANES = Inputs((6, 7, 3), Picture(1, 6, 7, 3))
FRAMES = Inputs((2, 12, 11, 3), Picture(2, 12, 11, 3), extra=2)
CASES = {
    "planes": (PLANES, "16k3"),
    "frames beside an action": (FRAMES, "5k4s2x18k2x3k2s2"),
    "no picture": (Inputs((9,)), None),
}


def started(inputs, conv, **changes):
    values = {"hidden": "20x7", "conv": conv, "network": None, "device": "cpu"} | changes
    network, rng = Network(SimpleNamespace(**values), inputs, OUTPUTS, MOST_ROWS), Random()
    rng.seed(1, 0)
    network.initialise(rng)
    return network


def reference(network, inputs):
    """Plain torch in double precision, with the picture's channels moved by einsum."""
    parts = network.policy_parts()
    module = nn.Sequential(*(getattr(nn, kind)(*sizes) for kind, *sizes in parts["layers"]))
    module.double().load_state_dict({k: torch.tensor(w) for k, w in parts["state_dict"].items()})

    def outputs(rows):
        if not (picture := inputs.picture):
            return module(rows)
        flatten = [type(layer) for layer in module].index(nn.Flatten) + 1
        size = math.prod(picture)
        x = torch.einsum("nfyxc->nfcyx", rows[:, :size].reshape(-1, *picture)).flatten(1, 2)
        return module[flatten:](torch.cat([module[:flatten](x), rows[:, size:]], 1))

    return module, outputs


@pytest.mark.parametrize("backend", ["compiled", "torch"])
@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("case", CASES)
def test_training_agrees_with_torch(case, activation, layer_norm, backend):
    inputs, rng = CASES[case][0], np.random.default_rng(0)
    network = started(*CASES[case], activation=activation, layer_norm=layer_norm, backend=backend)
    module, outputs = reference(network, inputs)
    adam = torch.optim.Adam(module.parameters(), 0.003)
    for rows in (MOST_ROWS, 1, 5, 13):
        x = rng.normal(size=(rows, inputs.size)) * (rng.random((rows, inputs.size)) < 0.6)
        x, slopes = x.astype(np.float32), rng.normal(size=(rows, OUTPUTS)).astype(np.float32)
        leaf = torch.tensor(x, dtype=torch.double, requires_grad=True)
        adam.zero_grad()
        ((expected := outputs(leaf)) * torch.tensor(slopes)).sum().backward()
        np.testing.assert_allclose(network.forward(x), expected.detach(), atol=2e-4)

        first = inputs.size - inputs.extra if inputs.picture else 0
        if first < inputs.size:
            found = network.input_gradient(slopes)[:, first:]
            np.testing.assert_allclose(found, leaf.grad[:, first:], atol=2e-4)
            network.forward(x)
        norm = nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        adam.step()
        assert network.backward(x, slopes, 0.003, 1.0) == pytest.approx(norm.item(), rel=1e-3)
    for name, weights in network.model.state_dict().items():
        np.testing.assert_allclose(weights, module.state_dict()[name], atol=2e-4, err_msg=name)


def test_an_orthogonal_start_has_the_usual_gains_and_no_bias():
    state = started(PLANES, "40k3", hidden="20x33", orthogonal=True).model.state_dict()
    weights = [w.reshape(len(w), -1) for name, w in state.items() if "weight" in name]
    assert [w.shape for w in weights] == [(40, 27), (20, 800), (33, 20), (3, 33)]
    for w, squared_gain in zip(weights, (2, 2, 2, 1), strict=True):
        gram = w @ w.T if len(w) < w.shape[1] else w.T @ w
        np.testing.assert_allclose(gram, squared_gain * np.eye(len(gram)), atol=1e-5)
    assert not any(w.any() for name, w in state.items() if "bias" in name)


class Shaped(nn.Module):
    def __init__(self, shape, outputs, actions=0):
        super().__init__()
        self.shape, self.linear = shape, nn.Linear(math.prod(shape) + actions, outputs)

    def forward(self, x, *actions):
        self.seen = x
        return self.linear(torch.cat([x.flatten(1), *actions], 1))


@pytest.mark.parametrize("inputs", [PLANES, FRAMES])
def test_a_module_that_asks_for_the_shape_gets_observations_in_it(inputs):
    own = f"{__name__}:Shaped"
    network = started(inputs, "auto", backend="torch", network=own)
    x = np.arange(2 * inputs.size, dtype=np.float32).reshape(2, -1)
    network.predict(x)
    module = network.model.module
    assert module.shape == inputs.shape
    np.testing.assert_equal(
        module.seen[1].numpy(), x[1, : math.prod(inputs.shape)].reshape(inputs.shape)
    )


@pytest.mark.parametrize(
    ("space", "stacked", "expected"),
    [
        (Box(0, 1, (10, 10, 4), bool), 1, (1, 10, 10, 4)),
        (Box(0, 1, (10, 10, 10), bool), 1, (1, 10, 10, 10)),
        (Box(0, 1, (7, 7, 20), np.uint8), 1, (1, 7, 7, 20)),
        (Box(0, 255, (210, 160, 3), np.uint8), 1, (1, 210, 160, 3)),
        (Box(0, 255, (3, 60, 80), np.uint8), 1, (3, 60, 80, 1)),
        (Box(0, 255, (4, 84, 84), np.uint8), 4, (4, 84, 84, 1)),
        (Box(0, 255, (2, 96, 96, 3), np.uint8), 2, (2, 96, 96, 3)),
        (Box(0, 1, (8, 9)), 1, (1, 8, 9, 1)),
        (Box(-1, 1, (5, 5)), 1, None),  # a table of vehicles and their features
        (Box(0, 255, (4, 128), np.uint8), 4, None),  # a stack of vectors
        (Box(0, 1, (3, 3, 2), np.int8), 1, None),
    ],
)
def test_pictures_are_told_from_other_arrays(space, stacked, expected):
    assert Task(space, Discrete(2), 10, stacked=stacked).picture == expected


def test_convolutions_are_read_as_typed_or_refused_with_the_reason():
    assert CONV.read("32K8s4 × 64k3s1, none") == ["32k8s4x64k3", None]
    with pytest.raises(InputError, match="layers such as"):
        CONV.one("16x3")
    with pytest.raises(InputError, match="kernel of 3 does not fit the 2×2"):
        started(PLANES, "8k4s2x8k3")
