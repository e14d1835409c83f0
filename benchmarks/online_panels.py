"""The final forecast of many series, beside greedy selection. See docs/benchmarks/forecasts.md."""

import warnings

import numpy as np
import pandas as pd
from common import DATA, geometric_mean, record

from pacblend import OnlineBlend, PacblendWarning

TUNED_ON = ("m3_monthly", "m3_yearly", "m1_quarterly", "m1_yearly", "tourism_monthly")
KEYS = ["unique_id", "ds", "cutoff", "y"]


def panels():
    for folder in (DATA / "panels", DATA / "made_panels"):
        for name, scales in pd.read_parquet(folder / "scales.parquet").groupby("panel"):
            table = pd.read_parquet(folder / f"{name}.parquet").reset_index(drop=True)
            yield name, table, table.unique_id.map(scales.set_index("unique_id").mae).to_numpy()


def greedy(errors, steps=100):
    """Hill climbing on the mean absolute error, with replacement; the best step is kept."""
    total, counts, tried = np.zeros(len(errors)), np.zeros(errors.shape[1]), []
    for step in range(1, steps + 1):
        losses = np.abs(total[:, None] + errors).mean(axis=0) / step
        total += errors[:, losses.argmin()]
        counts[losses.argmin()] += 1
        tried.append((losses.min(), counts / step))
    return min(tried, key=lambda pair: pair[0])[1]


def blend_mase(past, final, scale):
    blend = OnlineBlend().fit(past)
    return float(np.mean(np.abs(blend.predict(final.drop(columns="y")) - final.y) / scale))


def measured(table, scale):
    models, last = table.columns.drop(KEYS), table.cutoff.max()
    errors = table[models].sub(table.y, axis=0).to_numpy(float) / scale[:, None]
    is_final, known = (table.cutoff == last).to_numpy(), (table.ds <= last).to_numpy()
    final, past = table[is_final], table[~is_final].assign(y=table.y.where(known))
    ends = past.groupby("cutoff").ds.max()
    complete = ends.index[ends <= last]
    one = (table.cutoff == (complete[-1] if len(complete) else ends.index[0])).to_numpy()

    def ours(past=past, final=final):
        return blend_mase(past, final, scale[is_final])

    def rival(rows):
        return np.abs(errors[is_final] @ greedy(errors[rows])).mean()

    few = final.unique_id.isin(final.unique_id.unique()[::100])
    clean, newest = ours(), past.cutoff == past.cutoff.max()
    blown = [ours(final=final.assign(**{m: final[m].mask(few, 100 * final[m])})) for m in models]
    late = [
        ours(past.assign(**{m: past[m].where(newest)}))
        / ours(past.drop(columns=m), final.drop(columns=m))
        for m in models
    ]
    return {
        "series": final.unique_id.nunique(),
        "mase": clean,
        "over_greedy": clean / rival(known),
        "one_cutoff": ours(past[one[~is_final]]) / rival(one & known),
        "blown_up": max(blown) / clean,
        "late_model": max(late),
    }


warnings.simplefilter("ignore", PacblendWarning)
found = {name: measured(table, scale) for name, table, scale in panels()}
groups = {"all": list(found), "tuned_on": TUNED_ON, "held_back": found.keys() - set(TUNED_ON)}
ratios = ("over_greedy", "one_cutoff", "blown_up", "late_model")
found |= {
    group: {ratio: geometric_mean(found[name][ratio] for name in names) for ratio in ratios}
    for group, names in groups.items()
}
print(pd.DataFrame(found).T.round(4))
record("online_panels", found)
