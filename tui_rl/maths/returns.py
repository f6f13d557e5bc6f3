"""Targets built from rewards. Section numbers are Sutton and Barto's, 2nd edition.

Each function fills its last argument, and returns the part of it that it filled.
"""

from tui_rl.arrays import Flags, Floats
from tui_rl.jit import unchecked_kernel
from tui_rl.maths.vectors import require


@unchecked_kernel
def discounted_returns(rewards: Floats, gamma: float, last_value: float, returns: Floats) -> Floats:
    """G_t = R_{t+1} + γ·G_{t+1}, where G_T is `last_value` (§3.3)."""
    require(len(rewards) <= len(returns))
    following = last_value
    for t in range(len(rewards) - 1, -1, -1):
        following = returns[t] = rewards[t] + gamma * following
    return returns[: len(rewards)]


@unchecked_kernel
def n_step_returns(
    rewards: Floats, values: Floats, gamma: float, n: int, last_value: float, returns: Floats
) -> Floats:
    """G_{t:t+n}: n rewards, then γⁿ·V(S_{t+n}) (§7.1). A large n gives the Monte Carlo return.

    G_{t:t+n} = G_t + γⁿ·(V(S_{t+n}) − G_{t+n}), so the cost does not grow with n.
    """
    discounted_returns(rewards, gamma, last_value, returns)
    if n < len(rewards):
        require(n >= 0 and len(rewards) <= len(values))
        discount = gamma ** float(n)
        for t in range(len(rewards) - n):
            returns[t] += discount * (values[t + n] - returns[t + n])
    return returns[: len(rewards)]


@unchecked_kernel
def generalised_advantages(
    td_errors: Floats, ended: Flags, envs: int, decay: float, advantages: Floats
) -> Floats:
    """A_t = δ_t + γλ·A_{t+1} within an episode (Schulman et al., 2016). `decay` is γλ.

    Entry t·envs + i belongs to step t of env i.
    """
    require(envs >= 0 and len(td_errors) <= min(len(ended), len(advantages)))
    for row in range(len(td_errors) - 1, -1, -1):
        advantages[row] = td_errors[row]
        if row + envs < len(td_errors) and not ended[row]:
            advantages[row] += decay * advantages[row + envs]
    return advantages[: len(td_errors)]
