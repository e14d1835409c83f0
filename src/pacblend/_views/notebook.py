"""How a fitted estimator shows itself in a notebook. Nothing heavy loads until it is shown."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from sklearn import get_config

from pacblend._views.verdict import Verdict


class Summarised:
    """Once fitted, show `_verdict`. Until then, and as plain text, leave it to scikit-learn."""

    @abstractmethod
    def _verdict(self) -> Verdict: ...

    def _summary(self) -> str:
        from pacblend._views.html import summary

        return summary(self._verdict())

    def _shows_summary(self) -> bool:
        return hasattr(self, "n_features_in_") and get_config()["display"] == "diagram"

    @property
    def _repr_html_(self) -> Callable[[], str]:
        return self._summary if self._shows_summary() else super()._repr_html_  # type: ignore[misc]

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if self._shows_summary():
            return {"text/plain": repr(self), "text/html": self._summary()}
        return super()._repr_mimebundle_(**options)  # type: ignore[misc]
