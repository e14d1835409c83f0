"""Which estimator goes with a loss."""

from pacblend._estimators.blend_base import Blend
from pacblend._estimators.classifier import BlendClassifier
from pacblend._estimators.regressor import BlendRegressor
from pacblend._losses import loss_named
from pacblend._result.result import Result


def blend_class(loss: str) -> type[Blend]:
    return BlendClassifier if loss_named(loss).classifies else BlendRegressor


def blend_holding(result: Result) -> Blend:
    """The fitted estimator whose attributes show this result."""
    return blend_class(result.loss.name)._holding(result)
