"""The certificate on an average round's relative gain, true at every round at once.

docs/theory/online.md has the proof. Rounds whose outcomes overlap go to separate streams, each
with its own bets against each rival.
"""

from dataclasses import dataclass, replace

import numpy as np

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


def bet(bets: Floats, rival: Floats, blend: Floats) -> Floats:
    """One stream's bets before and after each round, as (rounds + 1, rivals, WIDTH).

    The losses are (rounds, rivals): the rivals', and the blend's on the same rows, or NaN.
    """
    larger = np.maximum(rival, blend)
    gains = np.divide(rival - blend, larger, out=np.zeros(larger.shape), where=larger > 0)
    path = np.empty((len(gains) + 1, *bets.shape))
    path[0], path[1:, :, ROUNDS], path[1:, :, GAINS] = bets, ~np.isnan(rival), gains
    counts, sums = (np.cumsum(path[:-1, :, part], axis=0) for part in (ROUNDS, GAINS))
    centres = np.minimum((sums / np.maximum(counts, 1))[..., None], _MOST_AT_RISK / STAKES - 1)
    growth = STAKES * centres + np.log1p(STAKES * (gains[..., None] - centres))
    path[1:, :, WEALTH:] = growth * path[1:, :, ROUNDS, None]
    return np.cumsum(path, axis=0)


def least_sums(bets: Floats, deltas: Floats) -> Floats:
    """The sum of expected gains at which each bet's wealth is 1/delta.

    The wealth's log is convex and falling, so Newton's steps from below never pass the root.
    """
    with np.errstate(divide="ignore"):  # with no delta to spend, only -1 a round is claimed
        logs = bets[..., WEALTH:] + _LOG_MASSES + np.log(deltas)[..., None]
    level = np.maximum(-bets[..., ROUNDS], (logs / STAKES).max(axis=-1))
    for _ in range(8):
        parts = np.exp(logs - STAKES * level[..., None])
        wealth = np.maximum(parts.sum(axis=-1), 1)
        level += np.log(wealth) * wealth / np.maximum((STAKES * parts).sum(axis=-1), 1e-300)
    return np.asarray(level)


def per_round(sums: Floats, rounds: Floats) -> Floats:
    """NaN where there is no round."""
    return np.divide(sums, rounds, out=np.full(np.shape(sums), np.nan), where=rounds > 0)
