"""The compiled network against torch."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.agents import Twin

from tui_rl.maths.random import Random
from tui_rl.nets.network import Network
from tui_rl.nets.tanh import Tanh

SHAPES = [(1, "7", 1), (4, "33x17", 2), (19, "80", 3), (5, "112x9x64", 18), (300, "270x16", 2)]
MOST_ROWS = 601

shapes = pytest.mark.parametrize(("inputs", "hidden", "outputs"), SHAPES)
activations = pytest.mark.parametrize("activation", ["relu", "tanh"])
backends = pytest.mark.parametrize("backend", ["compiled", "torch"])


def started(inputs, hidden, outputs, activation="relu", backend="compiled", seed=0, source=None):
    values = {"hidden": hidden, "activation": activation, "backend": backend}
    settings = SimpleNamespace(**values, network=None, device="cpu")
    network, rng = Network(settings, inputs, outputs, MOST_ROWS, source), Random()
    rng.seed(seed, 0)
    network.initialise(rng)
    return network


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def linear_loss(twin, x, slopes):
    """The loss whose gradient at the outputs is `slopes`."""
    return (twin(torch.as_tensor(x).double()) * torch.tensor(slopes)).sum()


@shapes
@activations
def test_outputs_and_input_gradients_agree_with_torch(inputs, hidden, outputs, activation):
    network, rng = started(inputs, hidden, outputs, activation), np.random.default_rng(0)
    twin = Twin(network, activation)
    for rows in (MOST_ROWS, 1, 2, 7, 13, 64, 257):  # the most first: none may be left over
        x, slopes = normal(rng, rows, inputs), normal(rng, rows, outputs)
        leaf = torch.tensor(x, dtype=torch.double, requires_grad=True)
        np.testing.assert_allclose(network.forward(x), twin(leaf).detach(), atol=5e-6)
        (expected,) = torch.autograd.grad(linear_loss(twin, leaf, slopes), leaf)
        np.testing.assert_allclose(network.input_gradient(slopes), expected, atol=5e-6)


@shapes
@activations
@pytest.mark.parametrize("rows", [1, 3, 13, 256, 257, 600])
def test_weight_gradients_agree_with_torch(inputs, hidden, outputs, activation, rows):
    network, rng = started(inputs, hidden, outputs, activation), np.random.default_rng(rows)
    twin, before = Twin(network, activation), network.model.state_dict()
    x, slopes = normal(rng, rows + 1, inputs), normal(rng, rows, outputs)
    linear_loss(twin, x[:rows], slopes).backward()
    gradients = {name: p.grad.numpy() for name, p in twin.module.named_parameters()}
    norm = math.sqrt(sum((gradient**2).sum() for gradient in gradients.values()))

    # Adam's first step is −lr·g/(|g| + ε). Clipped to below ε, that shows g and not only its sign.
    network.forward(x)  # with a row more than the loss has, as a critic's last state is
    assert network.backward(x, slopes, 1.0, 1e-8) == pytest.approx(norm, rel=1e-5)
    for name, after in network.model.state_dict().items():
        share = gradients[name] / (norm + 1e-6)
        np.testing.assert_allclose(before[name] - after, share / (abs(share) + 1), atol=2e-6)


@backends
@activations
@pytest.mark.parametrize("max_norm", [math.inf, 3.0])
def test_many_adam_steps_agree_with_torch(backend, activation, max_norm):
    network, rng = started(4, "33x17", 2, activation, backend), np.random.default_rng(0)
    twin, norms = Twin(network, activation), []
    for update in range(30):
        rows, lr = int(rng.integers(1, 40)), 0.01 / (1 + update % 3)
        x, slopes = normal(rng, rows, 4), normal(rng, rows, 2) * 4.0 ** (update % 3 - 1)
        network.forward(x)
        norms.append(twin.descend(linear_loss(twin, x, slopes), lr, max_norm))
        assert network.backward(x, slopes, lr, max_norm) == pytest.approx(norms[-1], rel=1e-4)
    assert min(norms) < 3.0 < max(norms)
    twin.assert_same_weights()


@backends
def test_a_copy_moves_a_share_of_the_way_to_its_source(backend):
    source = started(3, "7x5", 2, backend=backend, seed=1)
    copy = started(3, "7x5", 2, backend=backend, seed=2, source=source)
    twin = Twin(copy)
    for tau in (0.0, 0.25, 1.0):
        copy.soft_update(tau)
        twin.follow(Twin(source), tau)
        twin.assert_same_weights(1e-7)


@backends
@pytest.mark.parametrize(("lr", "slope"), [(2e6, 1.0), (0.01, math.nan), (0.01, math.inf)])
def test_a_runaway_weight_is_reported(backend, lr, slope):
    network, x = started(3, "7", 1, backend=backend), np.ones((2, 3), np.float32)
    network.forward(x)
    assert network.backward(x, np.full((2, 1), slope, np.float32), lr, math.inf) == math.inf


def test_weights_start_as_those_of_torchs_linear_do():
    weights = started(100, "400", 200).model.state_dict()
    for name, fan_in in (("0.weight", 100), ("0.bias", 100), ("2.weight", 400), ("2.bias", 400)):
        scaled = weights[name] * math.sqrt(fan_in)
        assert np.abs(scaled).max() <= 1
        quartiles = np.quantile(scaled, [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose(quartiles, [-1, -0.5, 0, 0.5, 1], atol=0.15)


def test_a_seed_starts_alike_on_both_back_ends():
    compiled, on_torch = (started(3, "7x5", 2, backend=b, seed=4) for b in ("compiled", "torch"))
    np.testing.assert_equal(compiled.model.state_dict(), on_torch.model.state_dict())


@pytest.mark.parametrize("shape", [(MOST_ROWS + 1, 3), (1, 4)])
def test_inputs_that_do_not_fit_are_refused(shape):
    with pytest.raises(ValueError, match="do not fit"):
        started(3, "7", 1).forward(np.zeros(shape, np.float32))


def test_tanh_is_within_its_stated_error():
    sizes = np.concatenate([np.linspace(0, 12, 2_000_001), np.geomspace(1e-30, 1e30, 1000)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    found = x.copy()
    Tanh(found[None]).forward(1)
    np.testing.assert_allclose(found, np.tanh(x.astype(float)), rtol=0, atol=4e-7)
