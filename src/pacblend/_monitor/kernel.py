"""The bets over steps in time, each of which needs the one before. Importing this loads numba."""

import numpy as np

from pacblend._compiled import compiled
from pacblend._monitor.bets import RICHEST
from pacblend._types import Floats, Ints


@compiled(error_model="numpy", fastmath=True)
def follow(
    scaled: Floats,
    edges: Ints,
    starts: Floats,
    sizes: Ints,
    caps: Floats,
    ceilings: Floats,
    stakes: Floats,
    wealth: Floats,
    streaks: Floats,
    onsets: Ints,
    evidence: Floats,
    first: int,
    enough: float,
) -> int:
    """Take the steps from ``first`` on, up to one whose evidence is ``enough``; return the next.

    Step t holds the losses from ``edges[t]`` to ``edges[t + 1]``. Its total gain is divided by
    ``sizes[t]`` if negative, and else by the last size. From ``caps`` to ``onsets`` there is one
    entry for each bet, and ``onsets`` takes the step at which a streak begins afresh.
    """
    bets, up = len(wealth), 1 / sizes[-1]
    prices, earlier = 1 / ceilings, np.zeros(bets)
    for step in range(first, len(starts)):
        last = edges[step + 1] - 1
        for unit in range(edges[step], last):
            loss = scaled[unit]
            for bet in range(bets):
                earlier[bet] += min(loss, caps[bet]) * prices[bet] - 1
        loss, down, start, total = scaled[last], 1 / sizes[step], starts[step], 0.0
        for bet in range(bets):
            gain, earlier[bet] = earlier[bet] + min(loss, caps[bet]) * prices[bet] - 1, 0.0
            factor = max(0.0, 1 + stakes[bet] * min(gain * up, gain * down))
            streak, own = streaks[bet], min((wealth[bet] + start) * factor, RICHEST)
            onsets[bet] = step if streak <= 1 else onsets[bet]
            streaks[bet], wealth[bet] = min(max(streak, 1.0) * factor, RICHEST), own
            total += own
        evidence[step] = total / bets
        if evidence[step] >= enough:
            return step + 1
    return len(starts)
