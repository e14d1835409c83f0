"""Several methods' losses on held-out folds, with the work that they share done once."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property, partial

import numpy as np

from pacblend._certify.fresh import row_losses
from pacblend._data.dataset import Dataset
from pacblend._data.splitting import Splitter
from pacblend._errors import InputError
from pacblend._fitting.fit import fit, problem_of, refit
from pacblend._fitting.settings import Settings
from pacblend._machine import fitting_threads
from pacblend._predictors import Predictor
from pacblend._types import Floats, Ints
from pacblend.rules import Problem


@dataclass(frozen=True, eq=False)
class _Training(Problem):
    """The rows of all folds but one. Their Gram matrix is the sum of those folds' own."""

    totals: Sequence[Callable[[], Floats]] = ()

    @cached_property
    def _errors(self) -> Floats:
        return sum(total() for total in self.totals) / self.n  # type: ignore[return-value]


def fold_labels(data: Dataset, folds: int) -> Ints:
    return Splitter.of(data).folds(folds)


class CrossValidation:
    """Folds that keep groups whole, and cut a time series into runs."""

    def __init__(self, data: Dataset, folds: int, settings: Settings) -> None:
        if (units := data.rows.units) < 2:
            unit = data.sampling.unit
            raise InputError(f"Cross-validation needs at least 2 {unit}s, and there is only one.")
        self.data, self.settings, self.folds = data, settings, min(folds, units)
        self.labels = fold_labels(data, folds)
        self._totals = [cache(partial(self._total, fold)) for fold in range(self.folds)]

    def run(
        self, methods: Mapping[str, Settings], announce: Callable[[str], None]
    ) -> tuple[dict[str, Floats], dict[str, str]]:
        """Each method's loss on every unit, by the fit that did not see it; and why some failed."""
        losses, failed = {name: np.empty(len(self.labels)) for name in methods}, {}
        for fold in range(self.folds):
            here = self.labels == fold
            training, held = self.data.select(~here), self.data.rows.select(here)
            problem = self._problem(training, fold)
            for name, settings in methods.items():
                announce(f"Fold {fold + 1} of {self.folds}: {name}")
                if name in failed:
                    continue
                try:
                    predictor = _predictor(training, problem, settings)
                except InputError as error:
                    failed[name] = f"Without one of the folds: {error}"
                    continue
                losses[name][here] = held.unit_means(row_losses(held, self.data.task, predictor)[0])
        return losses, failed

    def _problem(self, training: Dataset, fold: int) -> Problem:
        problem = problem_of(training, self.settings)
        if self.folds * problem.d > problem.n:  # the folds' matrices would outweigh the table
            return problem
        given = {field.name: getattr(problem, field.name) for field in fields(problem)}
        return _Training(**given, totals=self._totals[:fold] + self._totals[fold + 1 :])

    def _total(self, fold: int) -> Floats:
        problem = problem_of(self.data.select(self.labels == fold), self.settings)
        return problem._errors * problem.n


def _predictor(data: Dataset, problem: Problem, settings: Settings) -> Predictor:
    """What the method ships from these rows, without the work of certifying it."""
    data = data.with_rows(data.rows)  # a source of its own, as a source counts its passes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they would be about a table that nobody has
        if settings.holdout is not None:
            return fit(data, settings, None).predictor
        if settings.rule is not None:
            return settings.rule.fit(problem).predictor
        with fitting_threads(settings.n_jobs) as data.source.threads:
            return refit(settings, data)
