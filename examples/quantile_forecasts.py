"""Blend forecasts of the 90% quantile under the pinball loss."""

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from pacblend import BlendRegressor

LEVEL = 0.9
rng = np.random.default_rng(0)
X = rng.uniform(size=(9000, 3))
minutes = 20 + 15 * X[:, 0] + 5 * np.sin(6 * X[:, 1]) + rng.gamma(4, 1 + 2 * X[:, 2])
training, held, new = slice(800), slice(800, 4000), slice(4000, None)

boosting = {"objective": "quantile", "alpha": LEVEL, "n_jobs": 1, "verbose": -1}
models = {
    "linear": QuantileRegressor(quantile=LEVEL, alpha=0),
    "stumps": LGBMRegressor(num_leaves=2, n_estimators=300, **boosting),
    "trees": LGBMRegressor(**boosting),
}
forecasts = np.column_stack(
    [model.fit(X[training], minutes[training]).predict(X) for model in models.values()]
)

blend = BlendRegressor(loss="pinball", quantile=LEVEL).fit(forecasts[held], minutes[held])

print(f"{'model':<10} pinball loss  share of new rows below the forecast")
columns = [*forecasts[new].T, blend.predict(forecasts[new])]
for name, forecast in zip([*models, "the blend"], columns, strict=True):
    loss = mean_pinball_loss(minutes[new], forecast, alpha=LEVEL)
    print(f"{name:<10} {loss:12.3f}  {np.mean(minutes[new] <= forecast):.1%}")
print(blend.certificate_)
