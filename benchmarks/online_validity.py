"""How often the online certificate is ever wrong during a run, at delta = 0.3.

The outcome is autocorrelated with heavy tails, and the models' biases drift. Given what was known
at a round, only the last few shocks are random, so its expected gain can be simulated.
"""

import numpy as np
from common import record
from scipy.signal import lfilter

from pacblend import OnlineBlend
from pacblend._online.ledger import LOWER
from pacblend._online.record import state_of

RUNS, ROUNDS, DRAWS, DELTA, MEMORY = 200, 200, 2000, 0.3, 0.9


def ever_wrong(seed, delay, freedom, with_baseline):
    rng, t = np.random.default_rng(seed), np.arange(ROUNDS)
    y = lfilter([1], [1, -MEMORY], rng.standard_t(freedom, ROUNDS))
    expected = MEMORY**delay * np.append(np.zeros(delay), y[:-delay])
    drift = 2 * np.sin(t[:, None] / [15, 40, 90] + rng.uniform(0, 6, 3))
    P = expected[:, None] + drift + rng.normal(size=(ROUNDS, 3))
    blend = OnlineBlend(delay=delay, delta=DELTA)
    blend.fit(P, y, baseline=P[:, 0] if with_baseline else None)

    pool = rng.standard_t(freedom, (4 * DRAWS, delay)) * MEMORY ** np.arange(delay)
    reach = np.minimum(t, delay - 1)  # the first rounds have had fewer shocks
    possible = (
        expected[:, None]
        + pool.cumsum(axis=1)[rng.integers(len(pool), size=(ROUNDS, DRAWS)), reach[:, None]]
    )
    ours, means = (blend.predictions_[:, None] - possible) ** 2, []
    for model in P.T[: 1 if with_baseline else None]:
        rival = (model[:, None] - possible) ** 2
        means.append(np.cumsum(((rival - ours) / np.maximum(rival, ours)).mean(axis=1)) / (t + 1))
    bounds = state_of(blend).points.ledger.snapshots.rows[:, LOWER]  # at every round, for so few
    return (bounds > np.min(means, axis=0)).any()


results = []
for delay, freedom, with_baseline in [
    (1, 30, 1),
    (1, 1.5, 1),
    (2, 2.5, 1),
    (7, 2.5, 1),
    (1, 2.5, 0),
]:
    share = np.mean([ever_wrong(seed, delay, freedom, with_baseline) for seed in range(RUNS)])
    rival = "baseline" if with_baseline else "every model"
    results.append({"delay": delay, "freedom": freedom, "rival": rival, "ever_wrong": share})
    print(results[-1])
record("online_validity", results)
