"""Time to fit and certify under log and pinball loss at 100,000 x 30, against AutoGluon.

AUTOGLUON_PYTHON=... python benchmarks/loss_speed.py [REPEATS]
"""

import sys
import warnings

import numpy as np
from autogluon_peer import autogluon_seconds
from common import best_time, record, synthetic
from scipy.special import expit

from pacblend import BlendClassifier, BlendRegressor, PacblendWarning

ROWS, MODELS, QUANTILE = 100_000, 30, 0.9


def main(repeats=5):
    warnings.simplefilter("ignore", PacblendWarning)  # the models forecast means, not quantiles
    predictions, y = synthetic(ROWS, MODELS)
    labels = (np.random.default_rng(2).uniform(size=ROWS) < expit(2 * y)).astype(int)
    cases = {
        "log_loss": (BlendClassifier(loss="log"), expit(2 * predictions), labels),
        "pinball_loss": (BlendRegressor(loss="pinball", quantile=QUANTILE), predictions, y),
    }
    results = {}
    print("| Loss | pacblend | AutoGluon, 25 steps | Ratio |\n|---|---|---|---|")
    for metric, (blend, *table) in cases.items():
        ours = best_time(lambda blend=blend, table=table: blend.fit(*table), repeats)
        peer, _ = autogluon_seconds(*table, metric, quantile=QUANTILE, repeats=repeats)
        results[metric] = {"pacblend": ours, "autogluon": peer}
        print(f"| {blend.loss} | {ours:.2f} s | {peer:.2f} s | {ours / peer:.2f} |", flush=True)
    record("loss_speed", {"rows": ROWS, "models": MODELS, "seconds": results})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
