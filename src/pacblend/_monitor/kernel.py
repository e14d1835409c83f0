"""The bets over steps in time, each of which needs the one before. Importing this loads numba."""

from pacblend._compiled import compiled
from pacblend._monitor.bets import RICHEST
from pacblend._types import Floats, Ints


@compiled(error_model="numpy", fastmath=True)
def follow(
    gains: Floats,
    starts: Floats,
    stakes: Floats,
    wealth: Floats,
    streaks: Floats,
    onsets: Ints,
    evidence: Floats,
    first: int,
    enough: float,
) -> int:
    """Take the steps from ``first`` on, up to one whose evidence is ``enough``; return the next.

    ``gains`` is (lines, steps). From ``wealth`` to ``onsets`` each array is (lines, stakes), and
    ``onsets`` takes the step at which a streak begins afresh.
    """
    for step in range(first, len(starts)):
        start, total = starts[step], 0.0
        for line in range(len(gains)):
            gain = gains[line, step]
            for k in range(len(stakes)):
                factor, streak = max(0.0, 1 + stakes[k] * gain), streaks[line, k]
                onsets[line, k] = step if streak <= 1 else onsets[line, k]
                streaks[line, k] = min(max(streak, 1.0) * factor, RICHEST)
                wealth[line, k] = min((wealth[line, k] + start) * factor, RICHEST)
                total += wealth[line, k]
        evidence[step] = total / wealth.size
        if evidence[step] >= enough:
            return step + 1
    return len(starts)
