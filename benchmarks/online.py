"""The online blend on published forecasts, beside R's opera. See docs/benchmarks/forecasts.md."""

import json

import numpy as np
import pandas as pd
from common import DATA, geometric_mean, record

from pacblend import OnlineBlend

FOLDER = DATA / "forecasts"
TUNED_ON = ("epf_be", "epf_np", "opera_load", "niamey_rain", "srft_temperature")
RULES = ("opera_MLpol", "opera_BOA", "opera_EWA", "opera_FS")


def fitted(name, delay=1, **parameters):
    table = pd.read_parquet(FOLDER / f"{name}.parquet")
    keys = {"series": table.get("series"), "level": table.get("level")}
    models = table.drop(columns=["time", "series", "hour", "level", "y"], errors="ignore")
    blend = OnlineBlend(delay=delay, **parameters).fit(models, table.y, table.time, **keys)
    return blend, models, table


def against_opera(name, peer):
    blend, errors = fitted(name, peer["delay_rounds"])[0], peer["mse"]
    return {
        "mse": blend.estimate_,
        "over_mlpol": blend.estimate_ / errors["opera_MLpol"],
        "over_best_rule": blend.estimate_ / min(errors[rule] for rule in RULES),
        "over_mean": blend.estimate_ / errors["uniform"],
        "certified": blend.gain_.lower,
        "total_gain": blend.improvement_.share,
    }


def pooled(results, names):
    ratios = ("over_mlpol", "over_best_rule", "over_mean")
    return {ratio: geometric_mean(results[name][ratio] for name in names) for ratio in ratios}


def hubs(count, seed):
    """The loss over the plain mean's, in smaller hubs drawn from the flu table."""
    table, rng = pd.read_parquet(FOLDER / "flusight_h1_states.parquet"), np.random.default_rng(seed)
    models = table.drop(columns=["time", "series", "level", "y"])
    models, weeks = models.columns[models.isna().mean() < 0.3], np.sort(table.time.unique())
    for _ in range(count):
        teams = list(rng.choice(models, rng.choice([3, 5, 8, 14]), replace=False))
        season = weeks[rng.choice([0, 4]) : rng.choice([14, 20, 30])]
        rows = table[table.time.isin(season)].dropna(subset=teams, how="all")
        blend = OnlineBlend("pinball", delay=int(rng.integers(1, 4)))
        blend.fit(rows[teams], rows.y, rows.time, rows.series, level=rows.level)
        miss = rows.y - rows[teams].mean(axis=1)
        yield blend.estimate_ / np.maximum(rows.level * miss, (rows.level - 1) * miss).mean()


peers = json.loads((FOLDER / "peers.json").read_text())
tables = {name: against_opera(name, peer) for name, peer in peers.items() if "mse" in peer}
flares, chances, days = fitted("solar_flares_c1", loss="brier")
ratios = list(hubs(40, seed=1))
results = {
    "hubs": {"pooled": geometric_mean(ratios), "worst": sorted(ratios)[-4:]},
    "tables": tables,
    "all": pooled(tables, tables),
    "tuned_on": pooled(tables, TUNED_ON),
    "held_out": pooled(tables, [name for name in tables if name not in TUNED_ON]),
    "flu": peers["flusight_h1_states"]["pinball"]
    | {"blend": fitted("flusight_h1_states", 2, loss="pinball")[0].estimate_},
    "flares": {"blend": flares.estimate_, "mean": np.mean((chances.mean(axis=1) - days.y) ** 2)},
}
print(pd.DataFrame(tables).T.round(3))
print(*(f"{name}: {found}" for name, found in results.items() if name != "tables"), sep="\n")
record("online", results)
