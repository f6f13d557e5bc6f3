"""The algorithms by name, and their tuned defaults."""

import inspect
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from tui_rl import user_code
from tui_rl.agents.a2c import A2C
from tui_rl.agents.base import Agent
from tui_rl.agents.dqn import DQN
from tui_rl.agents.n_step_td import NStepTD
from tui_rl.agents.offline_lambda import OfflineLambda
from tui_rl.agents.ppo import PPO
from tui_rl.agents.q_learning import QLearning
from tui_rl.agents.reinforce import Reinforce
from tui_rl.agents.sac import SAC
from tui_rl.agents.sarsa_lambda import SarsaLambda
from tui_rl.agents.td_lambda import TDLambda
from tui_rl.agents.true_online_td_lambda import TrueOnlineTDLambda
from tui_rl.errors import InputError, unknown

BUILT_IN: dict[str, type[Agent]] = {
    agent.name: agent
    for agent in (
        *(A2C, Reinforce, PPO, DQN, SAC, QLearning, SarsaLambda),
        *(TDLambda, TrueOnlineTDLambda, OfflineLambda, NStepTD),
    )
}


def find(name: str) -> type[Agent]:
    if not user_code.is_outside_code(name):
        if name not in BUILT_IN:
            raise unknown("algorithm", name, BUILT_IN, "algorithm")
        return BUILT_IN[name]
    found = user_code.resolve(name)
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise InputError(f"{name} must be a subclass of tui_rl.Agent.", "algorithm")
    return found


def summary(agent: type[Agent]) -> str:
    return inspect.cleandoc(agent.__doc__ or "").split("\n\n")[0].replace("\n", " ")


def tuned(algorithm: str, env: str) -> dict[str, Any]:
    """The defaults that differ on this env from the declared ones, and the budget."""
    table = _tuned().get(algorithm, {})
    return table.get("any", {}) | table.get(env.removeprefix("gymnasium:"), {})


@cache
def _tuned() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("tuned.toml").read_text("utf-8"))
