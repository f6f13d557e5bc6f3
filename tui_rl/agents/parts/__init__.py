"""What agents are made of, ours and yours alike. docs/parts.md describes each part."""

from tui_rl.agents.parts.actor import Actor, Trajectory
from tui_rl.agents.parts.averages import Averages, Visits
from tui_rl.agents.parts.batch_updates import BatchUpdates
from tui_rl.agents.parts.bounded_actors import DeterministicActor, SquashedActor
from tui_rl.agents.parts.critic import Critic
from tui_rl.agents.parts.encoder import encoder_for
from tui_rl.agents.parts.episode import Episode, Returns
from tui_rl.agents.parts.exploration import (
    best_action,
    draw_action,
    epsilon_greedy,
    epsilon_greedy_chance,
    epsilon_greedy_value,
    random_action,
    softmax,
)
from tui_rl.agents.parts.feature_choice import features_for
from tui_rl.agents.parts.frame_replay import replay_for
from tui_rl.agents.parts.lambda_sums import LambdaSums
from tui_rl.agents.parts.learned_model import LearnedModel, Predecessors
from tui_rl.agents.parts.model import Model
from tui_rl.agents.parts.priority_queue import PriorityQueue
from tui_rl.agents.parts.q_network import QNetwork
from tui_rl.agents.parts.replay import Batch, ReplayBuffer
from tui_rl.agents.parts.rewards import ReturnScaler, RewardScaler, weight_limit
from tui_rl.agents.parts.rollout import Minibatch, RolloutBuffer
from tui_rl.arrays import zeros
from tui_rl.jit import Compiled
from tui_rl.jit.dual import Dual, clip, exp, log
from tui_rl.maths.linear import FeatureVector, add, dot, with_action
from tui_rl.maths.returns import generalised_advantages
from tui_rl.maths.traces import Traces
from tui_rl.maths.vectors import argmax, copy, rms, rms_difference, standardise
from tui_rl.nets.adam import Adam
from tui_rl.nets.architecture import Inputs
from tui_rl.nets.network import Network

__all__ = [
    "Actor",
    "Adam",
    "Averages",
    "Batch",
    "BatchUpdates",
    "Compiled",
    "Critic",
    "DeterministicActor",
    "Dual",
    "Episode",
    "FeatureVector",
    "Inputs",
    "LambdaSums",
    "LearnedModel",
    "Minibatch",
    "Model",
    "Network",
    "Predecessors",
    "PriorityQueue",
    "QNetwork",
    "ReplayBuffer",
    "ReturnScaler",
    "Returns",
    "RewardScaler",
    "RolloutBuffer",
    "SquashedActor",
    "Traces",
    "Trajectory",
    "Visits",
    "add",
    "argmax",
    "best_action",
    "clip",
    "copy",
    "dot",
    "draw_action",
    "encoder_for",
    "epsilon_greedy",
    "epsilon_greedy_chance",
    "epsilon_greedy_value",
    "exp",
    "features_for",
    "generalised_advantages",
    "log",
    "random_action",
    "replay_for",
    "rms",
    "rms_difference",
    "softmax",
    "standardise",
    "weight_limit",
    "with_action",
    "zeros",
]
