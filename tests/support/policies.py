"""What policies earn on a finite task, worked out from its table alone."""

import numpy as np


def epsilon_soft(table, actions, epsilon=0.0):
    """Each action's chance in each state, if these actions are the greedy ones."""
    even = table.allowed / table.allowed.sum(axis=1, keepdims=True).clip(1)
    return epsilon * even + (1 - epsilon) * np.eye(even.shape[1])[actions]


def best_actions(table, epsilon=0.0, sweeps=500):
    """The greedy actions of the best ε-greedy policy, by undiscounted value iteration."""
    values = np.zeros(len(table.start))
    for _ in range(sweeps):
        q = table.action_values(values, 1.0)
        chances = epsilon_soft(table, q.argmax(axis=1), epsilon)
        values = (chances * np.where(table.allowed, q, 0)).sum(axis=1)
    return q.argmax(axis=1)


def _flow(table, chances):
    """The chance of going on from each state to each other, and each one's expected reward."""
    flow, states = np.zeros((len(chances),) * 2), np.arange(len(chances))[:, None, None]
    np.add.at(flow, (states, table.next_state), chances[..., None] * table.goes_on)
    return flow, (chances * table.expected_reward).sum(axis=1)


def episode_reward(table, chances):
    (flow, reward), live = _flow(table, chances), table.reachable
    return table.start[live] @ np.linalg.solve(
        np.eye(len(live)) - flow[np.ix_(live, live)], reward[live]
    )


def average_reward(table, chances):
    flow, reward = _flow(table, chances)
    return table.start @ np.linalg.matrix_power(flow, 2**14) @ reward
