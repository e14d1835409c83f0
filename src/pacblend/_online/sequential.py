"""The certificate on an average round's relative gain, true at every round at once.

docs/theory/online.md has the proof. Rounds whose outcomes overlap go to separate streams, each
with its own bets against each rival.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from pacblend._compiled import compiled
from pacblend._online.memory import padded
from pacblend._types import Floats, Ints

STAKES = np.geomspace(0.8, 0.01, 10)
_LOG_MASSES = -np.log(np.arange(1, 11) * (1 / np.arange(1, 11)).sum())
_MOST_AT_RISK = 0.9
_RESERVE = 0.1  # of delta, for streams and models that cannot be counted at the start

# The last axis of `bets`: the rounds, their gains' sum, and for each stake the log of its wealth.
ROUNDS, GAINS, WEALTH = range(3)
WIDTH = WEALTH + len(STAKES)


def shares(founders: int, members: int, reserve: float = _RESERVE) -> Floats:
    """Each member's share of delta. Latecomers never change an earlier one's, nor pass 1 in all."""
    late = np.arange(1, max(members - founders, 0) + 1)
    early = np.full(min(founders, members), (1 - reserve) / founders)
    return np.append(early, reserve / (late * (late + 1)))


@dataclass(frozen=True)
class Streams:
    """In a stream, each round's outcomes are all due before the next round is forecast."""

    free: Floats  # (streams, 2): the round's number and the time from which each may go on
    founders: int = 0  # how many there were when one first went on; 0 until then

    def assign(
        self, numbers: Ints, times: Floats, dues: Floats, delay: int
    ) -> tuple["Streams", Ints]:
        """Give each round the first stream that is free. This reads no outcome."""
        free, founders, chosen = self.free.tolist(), self.founders, []
        for number, time, due in zip(numbers.tolist(), times.tolist(), dues.tolist(), strict=True):
            stream = next(
                (s for s, at in enumerate(free) if number >= at[0] and time >= at[1]), None
            )
            if stream is None:
                stream = len(free)
                free.append([])
            else:
                founders = founders or len(free)
            free[stream] = [number + delay, due]
            chosen.append(stream)
        return replace(self, free=np.array(free), founders=founders), np.array(chosen, np.intp)


def with_room(bets: Floats, streams: int, rivals: int) -> Floats:
    return padded(bets, max(streams, len(bets)), rivals)


@compiled(error_model="numpy")
def bet(bets: Floats, streams: Ints, rival: Floats, blend: Floats) -> None:
    """Settle these rounds, given the rivals' losses and the blend's on the same rows, or NaN."""
    for r, stream in enumerate(streams):
        for j in range(rival.shape[1]):
            if np.isnan(rival[r, j]):
                continue
            larger, own = max(rival[r, j], blend[r, j]), bets[stream, j]
            gain = (rival[r, j] - blend[r, j]) / larger if larger > 0 else 0.0
            mean = own[GAINS] / max(own[ROUNDS], 1.0)
            for k, stake in enumerate(STAKES):
                centre = min(mean, _MOST_AT_RISK / stake - 1)
                own[WEALTH + k] += stake * centre + math.log1p(stake * (gain - centre))
            own[ROUNDS] += 1
            own[GAINS] += gain


@compiled(error_model="numpy")
def _least_sum(bets: Floats, delta: float) -> float:
    """The sum of expected gains at which the wealth is 1/delta.

    The wealth's log is convex and falling, so Newton's steps from below never pass the root.
    """
    level = -bets[ROUNDS]  # no gain is under -1
    for k, stake in enumerate(STAKES):
        level = max(level, (bets[WEALTH + k] + _LOG_MASSES[k] + math.log(delta)) / stake)
    for _ in range(8):
        wealth, slope = 0.0, 0.0
        for k, stake in enumerate(STAKES):
            part = math.exp(bets[WEALTH + k] + _LOG_MASSES[k] + math.log(delta) - stake * level)
            wealth, slope = wealth + part, slope + stake * part
        if wealth <= 1:
            break
        level += math.log(wealth) * wealth / slope
    return level


@compiled(error_model="numpy")
def lower_bounds(bets: Floats, streams: Floats, rivals: Floats) -> Floats:
    """For each rival, given each stream's share of that rival's delta. NaN if it has no round."""
    bounds = np.empty(len(rivals))
    for j, delta in enumerate(rivals):
        total, rounds = 0.0, 0.0
        for s, share in enumerate(streams):
            rounds += bets[s, j, ROUNDS]
            paid = share * delta > 0
            total += _least_sum(bets[s, j], share * delta) if paid else -bets[s, j, ROUNDS]
        bounds[j] = total / rounds
    return bounds
