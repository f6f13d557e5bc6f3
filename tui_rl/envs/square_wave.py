from tui_rl.envs import Discrete, Outcome, TableEnv

POINTS = 200


class SquareWave(TableEnv):
    """Learn a square wave from samples: each episode is one point, and pays the wave's height.

    The book's example 9.3. The height is 1 in the middle half of the line, and 0 outside it.
    """

    id = "SquareWave-v0"
    observation_space, action_space = Discrete(POINTS), Discrete(1)
    scene = {"kind": "line", "axes": [{"name": "point", "first": 0, "count": POINTS}]}

    def starts(self) -> range:
        return range(POINTS)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        return [(1.0, state, float(POINTS / 4 <= state < 3 * POINTS / 4), True)]
