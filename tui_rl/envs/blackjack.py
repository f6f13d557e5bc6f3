from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tui_rl.envs import Choice, Discrete, Floats, Switch, TableEnv, Transitions

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # an ace is 1
STICK, HIT = 0, 1
NATURAL = 200  # the state of a two-card 21, after those of [usable ace, sum, dealer's card]
BUST = 22


def state_of(total: int, usable: bool, showing: int) -> int:
    return 100 * usable + 10 * (total - 12) + showing - 1


def after(total: int, usable: bool, card: int) -> tuple[int, bool]:
    """A hand with one more card. An ace is usable while it can count 11."""
    least, has_ace = total - 10 * usable + card, usable or card == 1
    return (least + 10, True) if has_ace and least <= 11 else (min(least, BUST), False)


@cache
def drawn_to(limit: int, total: int, usable: bool) -> dict[tuple[int, bool], float]:
    """The chance of each hand that comes of drawing until the sum is `limit` or more."""
    if total >= limit:
        return {(total, usable): 1.0}
    hands: Any = Counter()
    for card, chance in CARDS.items():
        for hand, share in drawn_to(limit, *after(total, usable, card)).items():
            hands[hand] += chance * share
    return hands


class Blackjack(TableEnv):
    """Draw cards to beat the dealer's sum without passing 21.

    The book's example 5.1, with an endless deck. The policy to predict for sticks on 20 or 21.
    """

    id = "Blackjack-v0"
    settings = (
        Switch("natural", True, "A two-card 21 wins at once, unless the dealer has one too."),
        Choice(
            "start",
            "dealt",
            "From a deal; from any state; or from a usable ace and 13, against a 2.",
            options=("dealt", "exploring", "example"),
        ),
    )
    observation_space, action_space = Discrete(NATURAL + 1), Discrete(2)
    time_limit = 20
    scene = {
        "kind": "plane",
        "axes": [
            {"name": "ace", "labels": ["no usable ace", "usable ace"]},
            {"name": "player sum", "first": 12, "count": 10},
            {"name": "dealer showing", "first": 1, "count": 10},
        ],
        "actions": ["stick", "hit"],
    }

    def __init__(self, settings: Any) -> None:
        self.natural, self.start = settings.natural, settings.start
        super().__init__(settings)

    def outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        if state == NATURAL:
            draw = 2 * CARDS[1] * CARDS[10]
            return [(draw, state, 0.0, True), (1 - draw, state, 1.0, True)]
        usable, total, showing = state >= 100, 12 + state // 10 % 10, 1 + state % 10
        chances: Any = Counter()
        if action == STICK:
            for (dealer, _), chance in drawn_to(17, *after(0, False, showing)).items():
                chances[state, 1 if dealer == BUST else np.sign(total - dealer), True] += chance
        else:
            for card, chance in CARDS.items():
                hand = after(total, usable, card)
                is_bust = hand[0] == BUST
                following = state if is_bust else state_of(*hand, showing)
                chances[following, -is_bust, is_bust] += chance
        return [(chance, *outcome) for outcome, chance in chances.items()]

    def tabulate(self) -> Transitions:
        start = np.zeros(NATURAL + 1)
        if self.start == "exploring":
            start[:NATURAL] = 1 / NATURAL
        elif self.start == "example":
            start[state_of(13, True, 2)] = 1.0
        else:  # below 12, another card can do no harm
            for first, second in np.ndindex(10, 10):
                two = after(*after(0, False, first + 1), second + 1)
                dealt = CARDS[first + 1] * CARDS[second + 1]
                for hand, share in drawn_to(12, *two).items():
                    for showing, chance in CARDS.items():
                        state = (
                            NATURAL if self.natural and two[0] == 21 else state_of(*hand, showing)
                        )
                        start[state] += dealt * share * chance
        return replace(super().tabulate(), start=start)

    def prediction_problem(self) -> dict[str, Floats]:
        states = np.arange(NATURAL + 1)
        hits = (12 + states // 10 % 10 < 20) & (states != NATURAL)
        return {"target_policy": np.eye(2)[np.where(hits, HIT, STICK)]}
