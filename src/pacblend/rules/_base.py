"""What a rule is given, what it returns, and what it must provide."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from pacblend._data.arrays import as_text, plain
from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._engine.bucketed import COMPILED_CELLS, into_buckets
from pacblend._engine.summaries import gram
from pacblend._errors import InputError
from pacblend._losses import Loss, Squared
from pacblend._pickles import Portable
from pacblend._predictors import Predictor, Weighted
from pacblend._statements import Theorem
from pacblend._text import counted, listed
from pacblend._types import Array, Floats, Ints

BLOCK_CELLS = 131_072  # a block of this many float64 values stays in the processor's cache
_GRAM_ROWS = 512  # in one product, or adding the products costs more than forming them

Prior = Sequence[float] | Mapping[str, float] | None


def spans(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that hold about `BLOCK_CELLS` values each."""
    step = max(1, BLOCK_CELLS // width)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass(frozen=True, eq=False)
class Problem:
    """A validated table, as an estimator hands it to a rule.

    Attributes
    ----------
    predictions : ndarray of shape (n, d) or (n, d, classes)
        Raw and finite. A rule never changes them.
    y : ndarray of shape (n,)
        Targets, inside the declared range if there is one, or class numbers.
    loss : Loss
        It prepares the predictions and carries the declared range.
    delta : float
        The failure probability of a theorem.
    seed : int
        The seed of every random choice.
    shuffle : bool
        Whether a rule that depends on the order of the rows takes them in a random one.
    names : sequence of str
        The models' names.
    """

    predictions: Array
    y: Array
    loss: Loss = field(default_factory=Squared)
    delta: float = 0.05
    seed: int = 0
    shuffle: bool = False
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not len(self.names):
            object.__setattr__(self, "names", tuple(map(str, range(self.d))))

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.y)

    @property
    def d(self) -> int:
        """The number of models."""
        return int(self.predictions.shape[1])

    def order(self) -> Ints:
        """The row numbers, in the order in which a rule should take them."""
        rows = np.arange(self.n)
        return np.random.default_rng(self.seed).permutation(rows) if self.shuffle else rows

    def halves(self) -> tuple[Ints, Ints]:
        """The first ⌊n/2⌋ rows of `order` and the rest, each sorted so that it reads quickly."""
        first, second = np.split(self.order(), [self.n // 2])
        return np.sort(first), np.sort(second)

    def blocks(self, rows: Ints | None = None) -> Iterator[tuple[Array, Array]]:
        """Raw predictions and targets of these ``rows``, or of all, a few at a time."""
        return ((batch.predictions, batch.y) for batch in self._batches(rows))

    def terms(self, rows: Ints | None = None) -> Iterator[Floats]:
        """The loss's terms on these ``rows``, or on all, a few at a time."""
        cells, clip = self.predictions, self.loss.clip
        if rows is None or clip is None or not self._compiled or not cells.flags.c_contiguous:
            return map(self._terms, self._batches(rows))
        from pacblend.rules._kernels import gathered_residuals

        runs = (rows[span] for span in spans(len(rows), self.d))
        return (gathered_residuals(cells, self.y[run], run, *clip)[:, None] for run in runs)

    @property
    def _compiled(self) -> bool:
        return self.predictions.size >= COMPILED_CELLS and self.loss.quadratic

    def _batches(self, rows: Ints | None = None, least: int = 1) -> Iterator[Batch]:
        table = Batch(0, self.predictions, self.y)
        step = max(least, BLOCK_CELLS // table.width)
        if rows is None:
            return table.pieces(step)
        return (table.rows(rows[start : start + step]) for start in range(0, len(rows), step))

    def _terms(self, batch: Batch) -> Floats:
        if not self._compiled:
            return self.loss.terms(batch.predictions, batch.y)
        return into_buckets(Task(self.loss, (), compiled=True), batch, sort=False).terms

    def _mean_gram(self, terms: Callable[[Batch], Floats], rows: Ints | None = None) -> Floats:
        grams = (gram(terms(batch)) for batch in self._batches(rows, _GRAM_ROWS))
        return reduce(operator.iadd, grams) / (self.n if rows is None else len(rows))

    @cached_property
    def _errors(self) -> Floats:
        """The Gram matrix of the terms. All the rules that are given this problem share it."""
        return self._mean_gram(self._terms)

    def risks(self, rows: Ints | None = None) -> Floats:
        """Each model's mean loss on these ``rows``, or on all."""
        total = np.zeros(self.d)
        for terms in self.terms(rows):
            if self.loss.quadratic:
                total += np.einsum("ikj,ikj->j", terms, terms)
            else:
                total += self.loss.value(terms).sum(axis=0)
        return total / (self.n if rows is None else len(rows))


@dataclass(frozen=True, eq=False)
class RuleFit:
    """What a rule returns.

    Attributes
    ----------
    predictor : Predictor
        It acts on the models' prepared predictions, in the user's units.
    theorem : Theorem or None
        What theory says of this estimator at this n and d, if anything.
    details : dict
        Small facts about the fit that can be written as JSON.
    learner : Learner or None
        For a sequential rule, the state that gave this fit, which can take more rows.
    """

    predictor: Predictor
    theorem: Theorem | None = None
    details: dict[str, Any] = field(default_factory=dict)
    learner: "Learner | None" = None


def convex_fit(weights: Floats, theorem: Theorem | None = None, **details: Any) -> RuleFit:
    """The fit that ships these simplex weights."""
    return RuleFit(Weighted(weights / weights.sum()), theorem, details)


def vertex(model: int, d: int) -> Floats:
    """All the weight on one model."""
    weights = np.zeros(d)
    weights[model] = 1.0
    return weights


@dataclass(frozen=True)
class Rule(Portable, ABC):
    """An aggregation rule with its parameters. Pass one as an estimator's ``method``."""

    name: ClassVar[str]

    def supports(self, loss: Loss) -> bool:
        """Whether the rule is defined for this ``loss``."""
        return loss.squared_residual

    @abstractmethod
    def fit(self, problem: Problem) -> RuleFit:
        """Run the rule on the table in ``problem``."""

    def is_slow(self, n: int, d: int) -> bool:
        """Whether one fit on ``n`` rows of ``d`` models outlasts most others together.

        `compare` then runs the rule only if it is named.
        """
        return False

    def prior_weights(self, names: Sequence[str]) -> Floats:
        """The prior over the models with these ``names``."""
        return np.full(len(names), 1 / len(names))


@dataclass(frozen=True)
class PriorRule(Rule):
    """A rule that takes a prior over the models: a sequence, or a mapping by name."""

    prior: Prior = None

    def __post_init__(self) -> None:
        if _is_labelled(self.prior):
            object.__setattr__(self, "prior", _by_label(self.prior))
        if isinstance(self.prior, Mapping):
            values = _prior_values(list(self.prior.values())).tolist()
            object.__setattr__(
                self, "prior", dict(zip(map(as_text, self.prior), values, strict=True))
            )
        elif self.prior is not None:
            object.__setattr__(self, "prior", tuple(_prior_values(self.prior).tolist()))

    def prior_weights(self, names: Sequence[str]) -> Floats:
        if not isinstance(self.prior, Mapping):
            return normalised_prior(self.prior, len(names))
        known = set(names)
        if unknown := [name for name in self.prior if name not in known]:
            raise InputError(f"The prior names {listed(unknown)}; the models are {listed(names)}.")
        if missing := [name for name in names if name not in self.prior]:
            raise InputError(
                f"The prior leaves out {listed(missing)}. Give each model a weight; 0 excludes it."
            )
        return normalised_prior([self.prior[name] for name in names], len(names))


def _is_labelled(prior: Any) -> bool:
    """Whether it is a pandas Series whose index does more than count the models."""
    return hasattr(prior, "iloc") and list(prior.index) != list(range(len(prior)))


def _by_label(prior: Any) -> dict[Any, float]:
    if len(repeated := prior.index[prior.index.duplicated()]):
        raise InputError(f"The prior names {listed(map(as_text, repeated))} more than once.")
    return dict(zip(prior.index, _prior_values(prior), strict=True))


def normalised_prior(prior: Any, d: int) -> Floats:
    """A user's prior as d weights that sum to 1; uniform for None."""
    values = np.ones(d) if prior is None else _prior_values(prior)
    if len(values) != d:
        raise InputError(
            f"The prior has {counted(len(values), 'weight')} for {counted(d, 'model')}. "
            "Give one for each."
        )
    values = values / values.max()
    return values / values.sum()


def _prior_values(prior: Any) -> Floats:
    remedy = "The prior must be one finite, non-negative number for each model, not all of them 0."
    try:
        values = np.asarray(plain(prior), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(remedy) from error
    if values.ndim != 1 or not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise InputError(remedy)
    return values


class Learner(Portable, ABC):
    """The running state of a sequential rule. How the rows are batched makes no difference."""

    @abstractmethod
    def update(self, predictions: Array, y: Array, order: Ints | None = None) -> None:
        """Take these rows of ``predictions``, as they come or in the given ``order``."""

    @abstractmethod
    def result(self) -> RuleFit:
        """The fit on all the rows so far."""

    @property
    @abstractmethod
    def average(self) -> Floats:
        """The mean of the running weights over all times, the prior included."""

    @property
    @abstractmethod
    def path(self) -> Floats:
        """The running weights after each number of rows in `path_rows`, as (times, models)."""

    @property
    @abstractmethod
    def path_rows(self) -> Ints:
        """From 0 to the number of rows so far, thinned to a bounded length."""

    @property
    @abstractmethod
    def regret(self) -> float:
        """The total loss of the running predictions, minus that of the best model in hindsight."""


@dataclass(frozen=True)
class SequentialRule(Rule):
    """A rule that can also take its rows batch by batch."""

    def start(self, problem: Problem) -> Learner:
        """A learner for tables like the first batch, ``problem``, which it does not yet take."""
        self._check_stream(problem)
        return self._learner(problem)

    def learn(self, problem: Problem) -> Learner:
        """A learner that has taken the whole table in ``problem``."""
        learner = self._learner(problem)
        learner.update(problem.predictions, problem.y, problem.order() if problem.shuffle else None)
        return learner

    def fit(self, problem: Problem) -> RuleFit:
        learner = self.learn(problem)
        return replace(learner.result(), learner=learner)

    @abstractmethod
    def _learner(self, problem: Problem) -> Learner:
        """A fresh learner. What the parameters leave open is tuned to this table."""

    @abstractmethod
    def _check_stream(self, problem: Problem) -> None:
        """Refuse if `_learner` would tune anything to the size or the values of a first batch."""
