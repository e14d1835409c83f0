"""What the estimate adds to the time of a fit."""

from functools import partial

from common import best_time, record, synthetic

from pacblend import BlendRegressor
from pacblend._data.inputs import make_dataset
from pacblend._data.memory import input_of
from pacblend._fitting.fit import fit
from pacblend._fitting.settings import Settings


def without_estimate(blend, predictions, y):
    settings = Settings.of(blend.get_params())
    return fit(make_dataset(input_of(predictions, y), settings.intent()), settings, None)


def timings(rows, models):
    predictions, y = synthetic(rows, models)
    return {
        "fit": best_time(partial(BlendRegressor().fit, predictions, y)),
        "without the estimate": best_time(
            partial(without_estimate, BlendRegressor(), predictions, y)
        ),
        "P.T @ P": best_time(lambda: predictions.T @ predictions),
    }


if __name__ == "__main__":
    results = {f"{n}x{d}": timings(n, d) for n, d in [(2000, 30), (1_000_000, 100)]}
    for shape, seconds in results.items():
        print(shape, {name: round(value, 4) for name, value in seconds.items()})
    record("estimate_speed", results)
