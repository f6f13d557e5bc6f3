"""The matrix products: against NumPy, and the same bits whichever short cuts they take."""

import importlib.util

import numpy as np
import pytest
from numba.core import config

from tui_rl.nets import matmul
from tui_rl.nets.simd import GATED, PLAIN, RELU

SIZES = [(19, 17, 64), (23, 64, 112), (131, 150, 176), (70, 83, 256), (256, 256, 256)]


@pytest.fixture(scope="module", params=["+avx2", "+avx512f"])
def tiles(request):
    """The module with either kind of tile. LLVM fits their vectors to any processor."""
    spec = importlib.util.spec_from_file_location(matmul.__name__, matmul.__file__)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "CPU_FEATURES", request.param)
        spec.loader.exec_module(module)
    return module


def cases(rows, depth, columns):
    """The arguments but for c. `a` is a view with any share of zeros, by rows or by columns."""
    rng = np.random.default_rng(rows)

    def normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    for zero_share, finish in ((0, PLAIN), (0.5, RELU), (0.9, GATED), (1, PLAIN)):
        a = normal(rows, depth + 1) * (rng.random((rows, depth + 1)) >= zero_share)
        for view in (a[:, 1:], np.asfortranarray(np.vstack([a, a]))[:rows, 1:]):
            yield view, normal(depth, columns), normal(columns), normal(rows, columns), finish


def product(products, a, b, bias, gate, finish):
    c = np.full((len(a) + 1, b.shape[1]), np.nan, np.float32)
    products.multiply(a, b, c, bias, gate, finish)
    assert np.isnan(c[-1]).all()
    return c[:-1]


@pytest.mark.parametrize("size", SIZES)
def test_products_agree_with_numpy_and_skipping_zeros_changes_no_bit(tiles, size):
    skipping, dense = tiles.Products(size[0]), tiles.Products(0)
    for a, b, bias, gate, finish in cases(*size):
        expected = bias + a.astype(float) @ b
        expected *= {PLAIN: 1, RELU: expected > 0, GATED: gate > 0}[finish]
        found = product(skipping, a, b, bias, gate, finish)
        np.testing.assert_allclose(found, expected, atol=1e-4)
        np.testing.assert_array_equal(found, product(dense, a, b, bias, gate, finish))


@pytest.mark.parametrize("order", "CF")
def test_the_entries_that_are_not_zero_are_marked_and_nan_is_one(order):
    rng, marks = np.random.default_rng(0), np.zeros(21, np.int64)
    a = np.array(rng.choice([0, 0, 0, -0.0, 1e-40, np.nan], (21, 110)), np.float32, order=order)
    for first, last in ((0, 64), (64, 110)):
        assert matmul.mark_nonzero(a, first, last, marks)
        bits = np.unpackbits(marks.view(np.uint8), bitorder="little").reshape(21, 64)
        np.testing.assert_array_equal(bits[:, : last - first], a[:, first:last] != 0)
        assert not bits[:, last - first :].any()
