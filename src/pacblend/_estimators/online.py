"""The online blend, for forecasts that come round by round."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pacblend._errors import InputError, warn
from pacblend._improvement import Improvement
from pacblend._online.arguments import first_sheet, later_sheet
from pacblend._online.documents import from_document, to_document
from pacblend._online.issued import Issued
from pacblend._online.news import News
from pacblend._online.record import GainSoFar, Record, record_of
from pacblend._online.sheet import Sheet
from pacblend._online.state import OnlineState
from pacblend._online.verdict import online_verdict
from pacblend._pickles import Portable, default_parameters
from pacblend._saved import Saveable
from pacblend._types import Floats
from pacblend._views.notebook import Summarised
from pacblend._views.verdict import Verdict


class OnlineBlend(Portable, Saveable, Summarised, BaseEstimator):
    """Blend forecasts over time, and certify the gain so far. There is nothing to tune.

    A round is all the rows that were forecast at one time. Each is blended using only the outcomes
    that were known by then, so the record is what the blend would really have done.

    Parameters
    ----------
    loss : {"squared", "absolute", "pinball", "poisson", "brier", "log"}
        The last two take labels, with the probability of the second of two, columns named
        ``model:class``, or (rows, models, classes).
    delay : int, optional
        A round may use the outcomes of rounds at least this many before it. It is 1 for arrays, and
        where rows have due dates. Any other frame whose columns hold the outcomes or the times
        needs it, or a column of horizons.
    delta : float
        The probability that the certificate is ever false.
    quantile : float or sequence of float, optional
        The level of the pinball loss. With several, forecasts are (rows, models, levels).
    metric : str or list of str, optional
        What point forecasts are judged by: "mase", "rmsse", "smape", "wape", "mae" or "rmse". The
        first leads. It leaves the blend as it is.

    Attributes
    ----------
    predictions_ : ndarray
        What the blend issued for each row of the last `fit` or `update`, in the rows' own order.
        It has a column for each level or class, if the forecasts have, and NaN for a row that no
        model forecast or that was counted long ago. It is not saved.
    bands_ : ndarray of shape (rows, levels)
        The same for bands such as ``Theta-lo-80``, from the lowest up; no columns if none.
    weights_ : ndarray of shape (models,)
        The next round's weights, averaged over the series. They sum to 1 and only summarise the
        blend, which also has weights for each series and corrects biases; use `predict`.
    estimate_ : float or None
        The mean loss of all that was issued, where the outcome is known.
    improvement_ : Improvement
        The gain over the baseline or the best single model, with an approximate interval. With
        several series it is in the first metric, or else in the loss scaled within each series.
    gain_ : GainSoFar
        The certificate: ``gain_.lower`` bounds an average round's relative gain.
    feature_names_in_ : ndarray of shape (models,)
        The models, in the order of the weights.
    """

    def __init__(
        self,
        loss: str = "squared",
        delay: int | None = None,
        delta: float = 0.05,
        quantile: Any = None,
        *,
        metric: Any = None,
    ) -> None:
        self.loss, self.delay, self.delta, self.quantile = loss, delay, delta, quantile
        self.metric = metric

    def fit(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        series: Any = None,
        baseline: Any = None,
        level: Any = None,
        due: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Start afresh, and go through the rounds in order of time.

        Every argument after ``X`` has a value for each row, or names a column of a frame ``X``.
        Nixtla's ``cross_validation`` frame needs none of them.

        Parameters
        ----------
        X : array or frame of shape (rows, models)
            The forecasts, with NaN where a model is absent. Rows may come in any order.
        y
            The outcomes, with NaN for those that are yet to come.
        time
            When each row was forecast. By default each row is a round, in the order given.
        series
            What each row is about: a store, a place, an hour. Give several columns if it takes
            several to tell a round's rows apart.
        baseline
            The rival of the certificate. By default, every single model at once.
        level
            The quantile's level, in a table with a row for each.
        due
            The date that each row is about. Its outcome is used from then on.
        sample_weight
            How much each row counts, such as its series' price.
        """
        given = {"time": time, "series": series, "baseline": baseline, "level": level, "due": due}
        parameters = self.loss, self.delay, self.delta, self.quantile
        return self._feed(*first_sheet(X, y, given | {"weight": sample_weight}, *parameters))

    def update(
        self,
        X: Any,
        y: Any = None,
        time: Any = None,
        series: Any = None,
        baseline: Any = None,
        level: Any = None,
        due: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Go on with later rounds, as one `fit` on all of them would. A refusal changes nothing.

        Rows are known by their time, series and id, and those that have been counted are skipped
        with a warning. To give outcomes that were awaited, send their rows again, or a frame of
        keys and outcomes, or pass None for ``X``. With no keys, ``update(None, y)`` gives the last
        rows theirs, in order.

        Parameters
        ----------
        X, y, time, series, baseline, level, due, sample_weight
            As in `fit`.
        """
        given = {"time": time, "series": series, "baseline": baseline, "level": level, "due": due}
        if not hasattr(self, "_state"):
            return self.fit(X, y, **given, sample_weight=sample_weight)
        self._state.settings.check_unchanged(self.loss, self.delay, self.delta, self.quantile)
        sheet = later_sheet(X, y, given | {"weight": sample_weight}, self._state)
        return self._feed(self._state, sheet)

    def _feed(self, earlier: OnlineState, sheet: Sheet) -> Self:
        state, issued = earlier.judged_by(self.metric).fed(sheet, news := News())
        state = state.finished(earlier, news)
        for sentence in news.sentences:
            warn(sentence)
        return self._show(state, issued)

    def predict(
        self, X: Any, series: Any = None, time: Any = None, level: Any = None, due: Any = None
    ) -> Floats:
        """What `update` would issue for the next round, or for the rounds of ``time``.

        Nothing is learnt.

        Parameters
        ----------
        X, series, time, level, due
            As in `fit`.
        """
        return _squeezed(self._issue(X, series=series, time=time, level=level, due=due).forecasts)

    def predict_bands(self, X: Any, series: Any = None, time: Any = None) -> Floats:
        """The blend of the bands, such as ``Theta-lo-80``: in columns from the lowest up.

        Parameters
        ----------
        X, series, time
            As in `fit`.
        """
        bands = self._issue(X, series=series, time=time).bands
        if not bands.size:
            raise InputError("The forecasts have no bands, with names such as 'Theta-lo-80'.")
        return bands

    def _issue(self, X: Any, **given: Any) -> Issued:
        check_is_fitted(self)
        return self._state.predict(later_sheet(X, None, given, self._state, outcomes=False))

    def _show(self, state: OnlineState, issued: Issued | None = None) -> Self:
        self.__dict__.pop("_record", None)
        self._state = state
        self.feature_names_in_ = np.array(state.points.models, dtype=object)
        self.n_features_in_ = len(state.points.models)
        if issued is not None:
            self.predictions_, self.bands_ = _squeezed(issued.forecasts), issued.bands
        return self

    @cached_property
    def _record(self) -> Record:
        check_is_fitted(self)
        return record_of(self._state.points, self._state.metrics)

    @property
    def weights_(self) -> Floats:
        return self._record.weights

    @property
    def estimate_(self) -> float | None:
        return self._record.estimate

    @property
    def improvement_(self) -> Improvement:
        return self._record.improvement

    @property
    def gain_(self) -> GainSoFar:
        return self._record.gain

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_record"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(default_parameters(OnlineBlend) | state)

    def _verdict(self) -> Verdict:
        return online_verdict(self._state, self._record)

    def _to_document(self) -> dict[str, Any]:
        check_is_fitted(self)
        return to_document(self._state, self._record)

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        state = from_document(document)
        settings, levels = state.settings, state.settings.scoring.levels
        quantile = levels[0] if len(levels) == 1 else levels or None
        metric = state.metrics[0] if len(state.metrics) == 1 else list(state.metrics) or None
        parameters = settings.scoring.name, settings.delay, settings.delta, quantile
        return cls(*parameters, metric=metric)._show(state)


def _squeezed(forecasts: Floats) -> Floats:
    return forecasts[:, 0] if forecasts.shape[1] == 1 else forecasts
