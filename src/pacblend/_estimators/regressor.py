"""Blends of regression models."""

from functools import partial
from typing import Any

from sklearn.base import RegressorMixin

from pacblend._estimators.blend_base import Blend
from pacblend._estimators.scoring import PairedScore
from pacblend._estimators.several import results_of
from pacblend._result.applying import check_interval, intervals, predictions
from pacblend._types import Floats


class BlendRegressor(PairedScore, RegressorMixin, Blend):
    """Blend models' predictions, and bound the blend's risk on new rows, from one table.

    The rows must be independent draws from the population of new rows, and no model may have been
    trained or tuned on them. Fix the parameters before looking at a bound: trying several and
    keeping the least is a choice that the bound does not pay for (see `pacblend.compare`).
    Under a search such as ``GridSearchCV``, divide ``delta`` by the number of candidates.

    Parameters
    ----------
    method : str or pacblend.rules.Rule, default="auto"
        "auto" fits convex weights, and adds a correction where that leads on rows it never saw.
        "progressive" gives the weights alone, and "signed" free weights with an intercept. The
        names in ``pacblend.rules.RULES`` are the classical rules.
    loss : {"squared", "absolute", "pinball", "poisson", "squared-log", "percentage"}, optional
        What is fitted and certified. By default the metric's own loss, or else "squared".
    metric : str, function or list of them, optional
        What the blend is for: "rmse", "mae", "r2", "rmsle", "mape", "kappa", or a function of the
        targets and the predictions. The first picks the loss and the rival, and is what the verdict
        judges. The others are reported.
    y_range : (float, float), optional
        A promise that every target, new ones included, lies in this range. Predictions are clipped
        to it, and the certificate covers every new row. Without it, the certificate covers all but
        about 4.6/n of them.
    coverage : float, optional
        The share of new rows that the certificate must cover. 0.99 tightens it on heavy tails.
    delta : float, default=0.05
        The probability that the certificate is false.
    max_models : int, optional
        Ship at most this many models. The certificate pays for choosing them.
    budget : float, optional
        Ship the best blend whose models' ``costs``, which `fit` takes, add up to at most this. The
        certificate pays for choosing them.
    shuffle : bool, default=True
        Whether rules that depend on the order of the rows take them in a random one.
    random_state : int, RandomState or None, default=0
        Seeds every random choice.
    quantile : float, default=0.5
        The level of the pinball loss.
    holdout : float, optional
        Fit on the other rows and certify on this share, which works for any method.
    absent : {None, "mean"}, default=None
        "mean" fills a missing prediction with the row's mean of the others, in `predict` too.
    n_jobs : int, optional
        Threads. By default as many as BLAS may use.

    Attributes
    ----------
    weights_ : ndarray of shape (models,) or None
        None where the predictor is not a weighted sum, as for "signed".
    corrected_ : bool
        Whether `predict` adds a correction to the weighted sum, as "auto" does where that pays.
    intercept_ : float or None
    model_names_, used_models_ : ndarray of str
        All the models, in the order of ``weights_``, and those that `predict` reads.
    contributions_ : ndarray of shape (models,) or None
        For each model, the estimated share by which the loss rises without it. None for the
        classical rules.
    estimate_ : float
        The mean loss of ``cv_predictions_``. With a holdout only the held rows count, and with
        rows in time all but the first eighth.
    improvement_ : Improvement
        The estimated share of the baseline's loss, or the best single model's, that the blend
        saves, with an approximate interval. None after `partial_fit`, which keeps no rows.
    metrics_ : dict
        By each metric's name, its estimate for the blend and for its rival.
    segments_ : list of SegmentScore
        The same comparison within each fold, and within each value of ``by``.
    cuts_ : ndarray or None
        With ``metric="kappa"``, where one grade ends and the next begins. `predict` gives grades.
    cv_predictions_ : ndarray or None
        Each row's prediction by a blend that never saw it. None if the table was not in memory,
        and after loading.
    certificate_ : Certificate or None
        None where there is none; ``notes_`` then says why.
    gain_ : Gain or None
        The certified drop in risk against ``baseline``.
    theorem_ : Theorem or None
        What theory says of a classical rule's excess risk.
    details_ : dict
        Facts particular to the rule.
    path_, path_rows_ : ndarray
        Only for a sequential rule: its running weights, after each of these numbers of rows.
    regret_ : float
        Only for a sequential rule: its total loss, minus that of the best model in hindsight.
    warnings_, notes_ : list of str
        Signs of a mistake in the table, and advice on the result.
    targets_, blends_ : ndarray of str, and list of BlendRegressor
        Only with several targets: their names, and the blend of each. Every other attribute then
        has an entry for each target, and the certificates hold together at ``delta``.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(size=2000)
    >>> predictions = y[:, None] + rng.normal(0, 0.1, (2000, 4))
    >>> blend = BlendRegressor(y_range=(0, 1)).fit(predictions, y)
    >>> bool(blend.estimate_ < blend.certificate_.upper < 0.01)
    True
    """

    def __init__(
        self,
        method: Any = "auto",
        loss: str | None = None,
        y_range: tuple[float, float] | None = None,
        coverage: float | None = None,
        delta: float = 0.05,
        max_models: int | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
        *,
        metric: Any = None,
        budget: float | None = None,
        quantile: float = 0.5,
        holdout: float | None = None,
        absent: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.loss = loss
        self.metric = metric
        self.budget = budget
        self.y_range = y_range
        self.coverage = coverage
        self.delta = delta
        self.max_models = max_models
        self.shuffle = shuffle
        self.random_state = random_state
        self.quantile = quantile
        self.holdout = holdout
        self.absent = absent
        self.n_jobs = n_jobs

    def predict(self, X: Any, context: Any = None) -> Floats:
        """The blend's prediction. A frame needs only the columns in ``used_models_``.

        ``context`` is as for ``fit``, and may be left out if X has its columns.
        """
        return self._applied(predictions, X, context)

    def predict_interval(self, X: Any, level: float = 0.9, context: Any = None) -> Floats:
        """The ends, as (rows, 2), of an interval that holds about ``level`` of new targets.

        It is approximate, not a certificate. It is wider for rows like those on which the blend
        erred more, and the share is an average over rows, not a promise for each. ``context`` is
        as for `predict`.
        """
        for result in results_of(self):
            check_interval(result, level)
        return self._applied(partial(intervals, level), X, context)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on raw features, which are no models' predictions
        return tags
