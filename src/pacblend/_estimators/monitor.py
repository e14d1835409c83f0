"""Watching a shipped blend's certificate."""

from typing import Any, Self

from pacblend._arguments import share
from pacblend._errors import InputError, warn
from pacblend._monitor.arrivals import in_memory
from pacblend._monitor.counting import counted_in
from pacblend._monitor.state import State
from pacblend._monitor.status import Status
from pacblend._monitor.verdict import OLD_ROWS, monitor_verdict, range_warning, summary
from pacblend._monitor.watched import watchable
from pacblend._pickles import Portable


class Monitor(Portable):
    """Raise an alarm when new labelled rows show that a blend's certificate has failed.

    Feed it each batch once, as it arrives, for as long as you like. While the certificate is true
    of the new rows, the chance of ever raising the alarm is at most ``alpha``. It pickles, and its
    size is bounded.

    Parameters
    ----------
    blend : BlendRegressor or BlendClassifier
        Fitted, with a certificate. Refitting it later does not change the monitor.
    alpha : float, default=0.05
        The chance of ever raising a false alarm.
    rows_per_time : int, optional
        The most rows (or groups) that can share one time. Give it if busy times and quiet ones
        differ in their losses.

    Attributes
    ----------
    alarm_ : bool
        False until the evidence is enough, and True from then on.
    evidence_ : float
        The alarm is raised when it reaches ``1 / alpha``.

    Examples
    --------
    >>> import numpy as np
    >>> from pacblend import BlendRegressor
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(size=3000)
    >>> predictions = y[:, None] + rng.normal(0, 0.1, (3000, 4))
    >>> watch = Monitor(BlendRegressor().fit(predictions[:2000], y[:2000]))
    >>> watch.update(predictions[2000:2500], y[2000:2500]).alarm_
    False
    >>> watch.update(predictions[2500:] + 0.1, y[2500:]).alarm_
    True
    """

    def __init__(
        self, blend: Any, alpha: float = 0.05, *, rows_per_time: int | None = None
    ) -> None:
        self._result = watchable(blend)
        self._state = State.fresh(self._result, share("alpha", alpha)).expecting(rows_per_time)

    @property
    def alpha(self) -> float:
        return self._state.alpha

    @property
    def alarm_(self) -> bool:
        return self._state.alarm is not None

    @property
    def evidence_(self) -> float:
        return self._state.purse.evidence

    def update(self, X: Any, y: Any, time: Any = None, *, groups: Any = None) -> Self:
        """Count one batch. If it is refused, none of it is counted.

        Parameters
        ----------
        X, y
            As for ``fit``. A frame needs only the columns in the blend's ``used_models_``.
        time : array of shape (n,) or one value, optional
            Numbers or dates, all later than those counted before. Rows of one time may share
            their luck. Without times, a batch's rows must be independent, and may be in any order.
        groups : array of shape (n,), optional
            Each row's group, if the certificate is about groups. A group comes once, and whole.
        """
        result, before = self._result, self._state
        self._state = counted_in(result, before, in_memory(result, X, y, time, groups))
        if self._state.outside > before.outside:
            warn(range_warning(self._status()))
        if self._status().is_old:
            warn(OLD_ROWS)
        return self

    def summary(self) -> dict[str, Any]:
        """What ``pacblend monitor --json`` prints: the loss, and when and where it changed."""
        return summary(self._status())

    def _status(self) -> Status:
        if not self._state.units:
            raise InputError("The monitor has counted no rows yet. Call update first.")
        return Status(self._result, self._state)

    def __repr__(self) -> str:
        news = "alarm" if self.alarm_ else "no alarm"
        return f"<Monitor at alpha={self.alpha:g}: {news} after {self._state.units:,} counted>"

    def __str__(self) -> str:
        if not self._state.units:
            return repr(self)
        verdict = monitor_verdict(self._status())
        tiles = [f"{tile.label}: {tile.value}, {tile.scope}." for tile in verdict.tiles]
        return "\n".join([f"{verdict.headline}. {verdict.context}", *tiles, *verdict.statements])

    def _repr_html_(self) -> str | None:
        from pacblend._views import html

        return html.summary(monitor_verdict(self._status())) if self._state.units else None
