"""From models to a certified blend: a scikit-learn zoo with LightGBM."""

from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from pacblend import CertifiedStackingRegressor

X, y = make_friedman1(4000, n_features=7, noise=1.0, random_state=0)
X_new, y_new = make_friedman1(4000, n_features=7, noise=1.0, random_state=1)

models = [
    ("splines", make_pipeline(SplineTransformer(), Ridge())),
    ("knn", KNeighborsRegressor(10)),
    ("extra_trees", ExtraTreesRegressor(30, random_state=0)),
    ("lightgbm", LGBMRegressor(n_jobs=1, verbose=-1)),
]
stack = CertifiedStackingRegressor(models, verbose=True).fit(X, y)

print(f"\n{'model':<12} weight  MSE on new rows")
for (name, model), weight in zip(stack.named_estimators_.items(), stack.weights_, strict=True):
    print(f"{name:<12} {weight:6.2f}  {mean_squared_error(y_new, model.predict(X_new)):.2f}")
print(f"{'the blend':<12} {'':6}  {mean_squared_error(y_new, stack.predict(X_new)):.2f}")
print(stack.certificate_)
