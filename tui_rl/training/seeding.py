"""Making a user's code repeat, even if it draws from the global random generators."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tui_rl import snapshot
from tui_rl.jit.dependencies import methods_of, package_of


def global_generators() -> dict[str, Any]:
    generators: dict[str, Any] = {"random": random, "numpy": np.random}
    if torch := sys.modules.get("torch"):
        generators["torch"] = torch.default_generator
        generators |= {f"cuda:{i}": g for i, g in enumerate(torch.cuda.default_generators)}
    return generators


def global_states() -> dict[str, Any]:
    return {name: snapshot.generator_state(g) for name, g in global_generators().items()}


def set_global_states(states: dict[str, Any]) -> None:
    for name, generator in global_generators().items():
        if name in states:
            snapshot.set_generator_state(generator, states[name])


def module_generators(agent: Any, vector_env: Any) -> list[Any]:
    """Those that an agent's or an env's code keeps in a global or class variable."""
    owners = [agent, vector_env.envs[0]]
    while getattr(owners[-1], "unwrapped", owners[-1]) is not owners[-1]:
        owners.append(owners[-1].env)
    kinds = [kind for owner in owners for kind in type(owner).__mro__[:-1]]
    own = [kind for kind in kinds if package_of(kind) not in ("tui_rl", "gymnasium")]
    namespaces = [*map(vars, own), *(m.__globals__ for kind in own for m in methods_of(kind))]
    values = (value for names in namespaces for value in names.values())
    return list({id(v): v for v in values if isinstance(v, snapshot.GENERATORS)}.values())


class GeneratorsApart:
    """A second state for the global generators, and these others, for what is not training."""

    def __init__(self, others: Sequence[Any]) -> None:
        self._others = [g for g in others if not isinstance(g, random.SystemRandom)]
        self.start_again()

    def start_again(self) -> None:
        """From wherever training has got to."""
        self._own: tuple[dict[str, Any], list[Any]] | None = None

    def _states(self) -> tuple[dict[str, Any], list[Any]]:
        return global_states(), [*map(snapshot.generator_state, self._others)]

    def _set(self, states: tuple[dict[str, Any], list[Any]]) -> None:
        set_global_states(states[0])
        for generator, state in zip(self._others, states[1], strict=True):
            snapshot.set_generator_state(generator, state)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        before = self._states()
        if self._own:
            self._set(self._own)
        try:
            yield
        finally:
            self._own = self._states()
            self._set(before)


def seed_globals(seed: int, with_torch: bool = True) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if with_torch and (torch := sys.modules.get("torch")):
        torch.manual_seed(seed)


@contextmanager
def seeded_globals(seed: int, restore: bool) -> Iterator[Callable[[], bool]]:
    """Yields a test of whether they have been drawn from. `restore` is for the user's process."""

    def position() -> object:
        return random.getstate(), np.random.get_state(legacy=False)["state"]["pos"]

    before = random.getstate(), np.random.get_state()
    seed_globals(seed, with_torch=not restore)
    start = position()
    try:
        yield lambda: position() != start
    finally:
        if restore:
            random.setstate(before[0])
            np.random.set_state(before[1])
