"""The online blend on published forecasts, beside R's opera. See docs/benchmarks/forecasts.md."""

import json

import numpy as np
import pandas as pd
from common import DATA, geometric_mean, record

from pacblend import OnlineBlend

FOLDER = DATA / "forecasts"
TUNED_ON = ("epf_be", "epf_np", "opera_load", "niamey_rain")
RULES = ("opera_MLpol", "opera_BOA", "opera_EWA", "opera_FS")


def fitted(name, delay=1, by_series=True, **parameters):
    table = pd.read_parquet(FOLDER / f"{name}.parquet")
    keys = {"series": table.get("series") if by_series else None, "level": table.get("level")}
    models = table.drop(columns=["time", "series", "hour", "level", "y"], errors="ignore")
    blend = OnlineBlend(delay=delay, **parameters).fit(models, table.y, table.time, **keys)
    return blend, models, table


def against_opera(name, peer, **options):
    blend, errors = fitted(name, peer["delay_rounds"], **options)[0], peer["mse"]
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


peers = json.loads((FOLDER / "peers.json").read_text())
tables = {name: against_opera(name, peer) for name, peer in peers.items() if "mse" in peer}
stations = "srft_temperature"
unkeyed = tables | {stations: against_opera(stations, peers[stations], by_series=False)}
flares, chances, days = fitted("solar_flares_c1", loss="brier")
results = {
    "tables": tables,
    "all": pooled(tables, tables),
    "tuned_on": pooled(tables, TUNED_ON),
    "held_out": pooled(tables, [name for name in tables if name not in TUNED_ON]),
    "stations_without_series": unkeyed[stations],
    "all_without_series": pooled(unkeyed, unkeyed),
    "flu": peers["flusight_h1_states"]["pinball"]
    | {"blend": fitted("flusight_h1_states", 2, loss="pinball")[0].estimate_},
    "flares": {"blend": flares.estimate_, "mean": np.mean((chances.mean(axis=1) - days.y) ** 2)},
}
print(pd.DataFrame(tables).T.round(3))
print(*(f"{name}: {found}" for name, found in list(results.items())[1:]), sep="\n")
record("online", results)
