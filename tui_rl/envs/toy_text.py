"""Gymnasium's toy-text envs, run from the tables of transitions that they publish."""

from tui_rl.envs import Switch, ToyText

SLIPPERY = Switch("is_slippery", True, "Whether a move can go sideways instead.")


class FrozenLake(ToyText):
    """Cross a slippery 4×4 lake without falling in."""

    id, settings = "FrozenLake-v1", (SLIPPERY,)


class FrozenLake8x8(ToyText):
    """Cross a slippery 8×8 lake without falling in."""

    id, settings = "FrozenLake8x8-v1", (SLIPPERY,)


class CliffWalking(ToyText):
    """Walk along a cliff's edge to the goal."""

    id, settings = "CliffWalking-v1", (SLIPPERY.at(False),)


class Taxi(ToyText):
    """Fetch a passenger, and drop them at the right stand."""

    id = "Taxi-v4"
