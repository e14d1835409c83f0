"""Watching a shipped blend."""

from typing import Any, Self

from pacblend._arguments import share
from pacblend._errors import InputError, warn
from pacblend._monitor.arrivals import in_memory
from pacblend._monitor.counting import counted_in
from pacblend._monitor.state import State
from pacblend._monitor.status import Status
from pacblend._monitor.verdict import cautions, monitor_verdict, summary
from pacblend._monitor.watched import watchable
from pacblend._pickles import Portable


class Monitor(Portable):
    """Raise an alarm when new rows show that a blend has come to harm.

    One alarm is guaranteed: while the blend's certificate is true of the new rows, the chance of
    ever raising it is at most ``alpha``. Three are approximate, and say that the blend has got
    worse, become biased, or fallen behind its baseline. Rows with no label yet are checked for a
    model that is grossly out of line. Feed it batches for as long as you like. It pickles.

    Parameters
    ----------
    blend : BlendRegressor or BlendClassifier
        Fitted, with a certificate. Refitting it later does not change the monitor.
    alpha : float, default=0.05
        The chance of ever raising the guaranteed alarm falsely. The approximate ones share as much
        again.
    rows_per_time : int, optional
        The most rows (or groups) that can share one time. By default it is judged from recent
        times.

    Attributes
    ----------
    alarm_ : bool
        True from the batch at which any alarm has enough evidence, and after a batch whose
        unlabelled rows have a model out of line. ``summary()`` says which.
    evidence_ : float
        That against the certificate, whose alarm is raised when it reaches ``1 / alpha``.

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
        return Status(self._result, self._state).alarmed

    @property
    def evidence_(self) -> float:
        return Status(self._result, self._state).evidence

    def update(
        self, X: Any, y: Any = None, time: Any = None, *, groups: Any = None, context: Any = None
    ) -> Self:
        """Count one batch. If it is refused, none of it is counted.

        Rows are known by their times, and by a frame's id columns. Those that were counted before
        are skipped. Rows with neither are taken to be new.

        Parameters
        ----------
        X : array or frame
            As for ``fit``. A frame needs only the columns in the blend's ``used_models_``.
        y : array of shape (n,), optional
            The labels. A row whose label is missing is checked, and not counted.
        time : array of shape (n,) or one value, optional
            Numbers or dates; by default a frame's column or index of dates. Rows of one time may
            share their luck. Without times, rows must be independent, and may be in any order.
        groups : array of shape (n,), optional
            Each row's group, if the certificate is about groups. A group comes once, and whole.
        context : array or frame, optional
            As for ``predict``.
        """
        arrivals = in_memory(self._result, X, y, time, groups, context)
        self._state = counted_in(self._result, self._state, arrivals)
        for caution in cautions(self._status()):
            warn(caution)
        return self

    def summary(self) -> dict[str, Any]:
        """What ``pacblend monitor --json`` prints: the loss, and when and where it changed."""
        if not self._has_news:
            raise InputError("The monitor has counted no rows yet. Call update first.")
        return summary(self._status())

    @property
    def _has_news(self) -> bool:
        return bool(self._state.units or self._state.last.waiting)

    def _status(self) -> Status:
        return Status(self._result, self._state)

    def __repr__(self) -> str:
        news = "alarm" if self.alarm_ else "no alarm"
        return f"<Monitor at alpha={self.alpha:g}: {news} after {self._state.units:,} counted>"

    def __str__(self) -> str:
        if not self._has_news:
            return repr(self)
        verdict = monitor_verdict(self._status())
        lines = [*verdict.lead, verdict.guarantee, *verdict.actions, *verdict.reading]
        return "\n".join([f"{verdict.headline}.", *lines])

    def _repr_html_(self) -> str | None:
        from pacblend._views import html

        return html.summary(monitor_verdict(self._status())) if self._has_news else None
