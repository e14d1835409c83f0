"""Blend statsforecast's models week by week, and forecast the next week with its band."""

from pathlib import Path

import pandas as pd

from pacblend import OnlineBlend

HERE = Path(__file__).parent
past, future = (pd.read_csv(HERE / f"{name}.csv") for name in ("ridership", "ridership_next"))

online = OnlineBlend().fit(past)  # a cross_validation frame says what is known when
print(online.improvement_)
print(online.gain_)

future["blend"] = online.predict(future)
future[["low", "high"]] = online.predict_bands(future)
print(future[["unique_id", "ds", "low", "blend", "high"]].round())
