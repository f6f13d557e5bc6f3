"""Skipping envs that have no wheels for this Python, as pyproject.toml's `test` extra does."""

import sys

import pytest

needs_atari = pytest.mark.skipif(sys.version_info >= (3, 15), reason="ale-py has no wheel")
needs_box2d = pytest.mark.skipif(sys.version_info >= (3, 14), reason="Box2D has no wheel")


def where_installed(*envs):
    marks = {"ALE/Breakout-v5": needs_atari, "BipedalWalker-v3": needs_box2d}
    return [pytest.param(env, marks=marks.get(env, ())) for env in envs]
