"""How far the report's projections lie from the bounds that larger samples really get."""

import warnings

import numpy as np
from common import populations, record

from pacblend import BlendClassifier, BlendRegressor
from pacblend._report.outlook import projections
from pacblend._result.result import result_of
from pacblend._statements import shown

ROWS, TIMES, SEEDS = 2000, 10, 2


def ratios(table, parameters):
    """For each coverage, the projected bound over the real one, as the report shows them."""
    kind = BlendRegressor if table.task == "regression" else BlendClassifier
    for seed in range(SEEDS):
        small = kind(**parameters).fit(*table.draw(ROWS, seed))
        curves = projections(result_of(small), [ROWS * TIMES])
        default, larger = small.certificate_.coverage, table.draw(ROWS * TIMES, seed)
        for name, coverage in ("own", default), ("0.95", 0.95):
            if coverage in curves:
                wanted = None if coverage == 1 else coverage
                real = kind(**parameters | {"coverage": wanted}).fit(*larger).certificate_
                yield name, shown(real.loss, curves[coverage][0]) / shown(real.loss, real.upper)


def cases():
    for table in populations("regression"):
        yield "regression", table, {}
        yield "regression, coverage 0.99", table, {"coverage": 0.99}
        yield "regression, range", table.clipped(), {"y_range": table.y_range}
    for table in populations("binary", "multiclass"):
        yield "classification", table, {}


def main():
    warnings.simplefilter("ignore")
    found = {}
    for case, table, parameters in cases():
        for coverage, ratio in ratios(table, parameters):
            found.setdefault(f"{case}; to coverage {coverage}", []).append(ratio)
    for case, values in found.items():
        least, median, most = np.quantile(values, [0, 0.5, 1])
        print(f"{case:48} {len(values):3} fits  median {median:.2f}  {least:.2f} to {most:.2f}")
    record("projections", found)


if __name__ == "__main__":
    main()
