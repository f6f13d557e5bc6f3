"""What agents are made of, ours and yours alike. docs/own-code.md describes each part."""

from tui_rl.agents.parts.actor import Actor, SquashedActor, Trajectory
from tui_rl.agents.parts.critic import Critic
from tui_rl.agents.parts.encoder import encoder_for
from tui_rl.agents.parts.episode import Episode, Returns
from tui_rl.agents.parts.exploration import epsilon_greedy
from tui_rl.agents.parts.q_network import QNetwork
from tui_rl.agents.parts.replay import Batch, ReplayBuffer
from tui_rl.agents.parts.rewards import reward_scale, weight_limit
from tui_rl.agents.parts.rollout import Minibatch, RolloutBuffer
from tui_rl.jit.dual import Dual, clip, exp, log
from tui_rl.maths.returns import discounted_returns, generalised_advantages, n_step_returns
from tui_rl.maths.traces import Traces
from tui_rl.maths.vectors import argmax, standardise
from tui_rl.nets.network import Network

__all__ = [
    "Actor",
    "Batch",
    "Critic",
    "Dual",
    "Episode",
    "Minibatch",
    "Network",
    "QNetwork",
    "ReplayBuffer",
    "Returns",
    "RolloutBuffer",
    "SquashedActor",
    "Traces",
    "Trajectory",
    "argmax",
    "clip",
    "discounted_returns",
    "encoder_for",
    "epsilon_greedy",
    "exp",
    "generalised_advantages",
    "log",
    "n_step_returns",
    "reward_scale",
    "standardise",
    "weight_limit",
]
