"""Blends of classifiers: of their probabilities, or by majority vote."""

from typing import Any

from sklearn.base import ClassifierMixin

from pacblend._estimators.blend_base import Blend
from pacblend._estimators.scoring import PairedScore
from pacblend._result.applying import predictions, probabilities
from pacblend._types import Array, Floats


class BlendClassifier(PairedScore, ClassifierMixin, Blend):
    """Blend classifiers, and bound the blend's risk on new rows, from one table.

    ``X`` holds probabilities in one of three forms: rows × models, each the probability of the
    second of two classes; rows × models × classes; or a frame with columns named "model:class".
    With ``loss="vote"`` it holds each model's predicted label. The assumptions, and the parameters
    and attributes that are not listed here, are those of `BlendRegressor`.

    Parameters
    ----------
    loss : {"brier", "log", "vote"}, optional
        By default the metric's own loss, or else "brier".
        The Brier score is (p − y)² for two classes, and is summed over the classes for more.
        "vote" is a weighted majority vote: its certificate bounds the error rate by the tandem
        bound.
    metric : str, function or list of them, optional
        What the blend is for: "auc", "average-precision", "log-loss", "brier", "accuracy", "f1",
        "mcc", "kappa", or a function of the targets and the predictions.
    smoothing : float, default=0.001
        Under log loss, the share of each model's probability that is spread evenly over the
        classes, in `predict_proba` too. It caps the loss at log(classes / smoothing).
    classes : sequence, optional
        The labels, in the order of the probabilities. By default they come from the columns' names,
        or else they are the target's labels, sorted.
    threshold : float, "f1" or "accuracy", optional
        For two classes: `predict` gives the second where its probability is above this, and not
        above a half. A metric's name picks the threshold that is best for it.

    Attributes
    ----------
    classes_ : ndarray
    accuracy_ : float
        An estimate, on rows that chose neither the weights nor the threshold.
    threshold_ : float or None
        The threshold that `predict` uses; None for a vote, or beyond two classes.
    error_certificate_ : Certificate or None
        On a holdout or on fresh rows, the exact binomial bound on the error rate.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> chance = rng.uniform(size=2000)
    >>> labels = np.where(rng.uniform(size=2000) < chance, "yes", "no")
    >>> probabilities = np.clip(chance[:, None] + rng.normal(0, 0.2, (2000, 4)), 0, 1)
    >>> BlendClassifier().fit(probabilities, labels).predict([[0.9, 0.8, 0.7, 0.9]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        method: Any = "auto",
        loss: str | None = None,
        coverage: float | None = None,
        delta: float = 0.05,
        max_models: int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
        *,
        metric: Any = None,
        budget: float | None = None,
        smoothing: float = 1e-3,
        classes: Any = None,
        threshold: float | str | None = None,
        holdout: float | None = None,
        absent: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.loss = loss
        self.metric = metric
        self.budget = budget
        self.coverage = coverage
        self.delta = delta
        self.max_models = max_models
        self.shuffle = shuffle
        self.random_state = random_state
        self.smoothing = smoothing
        self.classes = classes
        self.threshold = threshold
        self.holdout = holdout
        self.absent = absent
        self.n_jobs = n_jobs

    def predict(self, X: Any, context: Any = None) -> Array:
        """The likeliest class, the one that the threshold picks, or the vote's winner.

        ``context`` is as for `fit`, and may be left out if X has its columns.
        """
        return self._applied(predictions, X, context)

    def predict_proba(self, X: Any, context: Any = None) -> Floats:
        """Each class's probability, or its share of the vote, in the order of ``classes_``.

        ``context`` is as for `fit`, and may be left out if X has its columns.
        """
        return self._applied(probabilities, X, context)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
