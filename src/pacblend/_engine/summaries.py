"""First passes: each model's risk, the units that rank highest, and what stages are fitted on."""

from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np

from pacblend._data.task import Task
from pacblend._engine.bucketed import Bucketed, Rank
from pacblend._engine.extremes import Extremes
from pacblend._engine.hashing import ASIDE, BUCKETS
from pacblend._engine.passes import Pass
from pacblend._engine.sample import Sampler
from pacblend._losses import Loss
from pacblend._types import Array, Floats, Ints


class TargetSummary:
    """Enough of the targets to tell their size, and the risk of the best constant."""

    def __init__(self, loss: Loss) -> None:
        self.loss, self.size = loss, 0.0
        self.points: list[tuple[Floats, Floats]] = []

    def add(self, y: Floats, weights: Floats | None) -> None:
        self.size = max(self.size, y.max(), -y.min())
        weights = np.ones(len(y)) if weights is None else weights
        if weights.any():
            self.points.append(self.loss.condensed(y, weights))

    def merge(self, later: Self) -> None:
        self.size = max(self.size, later.size)
        self.points += later.points

    def constant_risk(self) -> float:
        return self.loss.constant_risk(*map(np.concatenate, zip(*self.points, strict=True)))


class FirstPass(Pass):
    """What a first pass always finds: the targets and, to this ``depth``, the extreme units."""

    def __init__(self, task: Task, depth: int = 0, sampler: Sampler | None = None) -> None:
        super().__init__(task)
        self.sampler = sampler and sampler.fresh()
        self.targets, self.mass = TargetSummary(task.loss), 0.0  # the units' total weight
        self.extremes = Extremes(task, depth) if depth else None

    def floors(self) -> Floats | None:
        kept = self.extremes
        if kept and kept.by_model and kept.sides == 1 and kept.leaders.floors[0] > -np.inf:
            return kept.leaders.floors
        return None

    def take(self, bucketed: Bucketed) -> None:
        self.targets.add(bucketed.y, bucketed.weights)
        self.mass += bucketed.masses.sum()
        if self.extremes:
            self.extremes.add(bucketed)
        if self.sampler:
            self.sampler.add(bucketed.batch)

    def absorb(self, later: Self) -> None:
        self.targets.merge(later.targets)
        self.mass += later.mass
        if self.extremes and later.extremes:
            self.extremes.merge(later.extremes)
        if self.sampler and later.sampler:
            self.sampler.merge(later.sampler)

    @abstractmethod
    def risks(self) -> Floats:
        """Each model's, on all the units."""


class Risks(FirstPass):
    by_bucket = False

    def __init__(self, task: Task, depth: int = 0, sampler: Sampler | None = None) -> None:
        super().__init__(task, depth, sampler)
        self.totals = np.zeros(len(task.names))

    def take(self, bucketed: Bucketed) -> None:
        super().take(bucketed)
        if self.task.loss.quadratic and bucketed.weights is None:
            self.totals += np.einsum("ikj,ikj->j", bucketed.terms, bucketed.terms)
        else:
            self.totals += bucketed.total(self.task.loss.value(bucketed.terms))

    def absorb(self, later: Self) -> None:
        super().absorb(later)
        self.totals += later.totals

    def risks(self) -> Floats:
        return self.totals / self.mass


def weighted_terms(bucketed: Bucketed, columns: Ints | None = None) -> Floats:
    """Terms whose Gram matrix counts each unit once."""
    terms = bucketed.terms if columns is None else bucketed.terms[:, :, columns]
    return terms if bucketed.weights is None else terms * np.sqrt(bucketed.weights)[:, None, None]


def bucket_masses(bucketed: Bucketed) -> Floats:
    """(BUCKETS, 2): the sum of the units' weights, and that of their squares."""
    if bucketed.row_weights is None:
        return np.column_stack([bucketed.masses] * 2)
    squares = np.square(bucketed.mean(np.ones(len(bucketed.rows))))
    return np.column_stack([bucketed.masses, np.bincount(bucketed.buckets, squares, BUCKETS)])


def gram(terms: Floats) -> Floats:
    flat = terms.reshape(-1, terms.shape[2])
    return flat.T @ flat


class Grams(Pass):
    """Each bucket's Gram matrix and size. Units that rank at ``cut`` or above go to `ASIDE`."""

    def __init__(self, task: Task, cut: Rank | None = None, columns: Ints | None = None) -> None:
        super().__init__(task)
        self.given, self.columns = cut, columns
        width = len(task.names if columns is None else columns)
        self.grams, self.counts = np.zeros((BUCKETS + 1, width, width)), np.zeros(BUCKETS)
        self.masses = np.zeros((BUCKETS, 2))

    def take(self, bucketed: Bucketed) -> None:
        terms, aside = weighted_terms(bucketed, self.columns), bucketed.from_rank(self.given)
        if len(aside):
            self.grams[ASIDE] += gram(terms[bucketed.rows_of(aside)])
        self._accumulate(bucketed, terms, aside)

    def _accumulate(self, bucketed: Bucketed, terms: Floats, aside: Ints) -> None:
        terms[bucketed.rows_of(aside)] = 0
        self.masses += bucket_masses(bucketed)
        self.counts += bucketed.counts_without(aside)
        for bucket, rows in bucketed.spans():
            self.grams[bucket] += gram(terms[rows])

    def absorb(self, later: Self) -> None:
        self.grams += later.grams
        self.masses += later.masses
        self.counts += later.counts

    def complete(self) -> Floats:
        """The Gram matrices, once every row has been seen."""
        return self.grams


class _Held(NamedTuple):
    rank: Rank
    bucket: int
    terms: Floats


class GramsAndRisks(FirstPass, Grams):
    """`Risks` and `Grams` in one pass. With a ``depth``, the highest unit is set aside.

    The highest unit so far is held back, and joins its bucket once another outranks it. Subtracting
    it afterwards instead would let one wild row cancel the digits of all the others.
    """

    def __init__(self, task: Task, depth: int = 0, sampler: Sampler | None = None) -> None:
        super().__init__(task, depth, sampler)
        self.held: _Held | None = None

    def take(self, bucketed: Bucketed) -> None:
        FirstPass.take(self, bucketed)
        terms, top = weighted_terms(bucketed), np.empty(0, dtype=np.intp)
        if self.extremes:
            level = np.flatnonzero(bucketed.scores == bucketed.scores.max())
            ties = bucketed.ties(level)
            top = level[[ties.argmax()]]
            rank = Rank(float(bucketed.scores[top[0]]), int(ties.max()))
            self._hold(_Held(rank, int(bucketed.buckets[top[0]]), terms[bucketed.rows_of(top)]))
        self._accumulate(bucketed, terms, top)

    def _hold(self, rival: _Held) -> None:
        if self.held is None:
            self.held = rival
            return
        lower, self.held = sorted((self.held, rival), key=lambda held: held.rank)
        self.grams[lower.bucket] += gram(lower.terms)
        self.counts[lower.bucket] += 1

    def absorb(self, later: Self) -> None:
        FirstPass.absorb(self, later)
        Grams.absorb(self, later)
        if later.held is not None:
            self._hold(later.held)

    def complete(self) -> Floats:
        if self.held is not None:
            self.grams[ASIDE] = gram(self.held.terms)
        return self.grams

    def risks(self) -> Floats:
        return np.einsum("fjj->j", self.complete()) / self.mass


class KeptRows(Pass):
    """Each bucket's own rows, for stages that no Gram matrix serves. This does not stream."""

    def __init__(self, task: Task, cut: Rank | None) -> None:
        super().__init__(task)
        self.given = cut
        self.counts = np.zeros(BUCKETS)
        self.pieces: list[list[tuple[Array, Floats, Floats]]] = [[] for _ in range(BUCKETS)]

    def take(self, bucketed: Bucketed) -> None:
        aside = bucketed.from_rank(self.given)
        self.counts += bucketed.counts_without(aside)
        kept = np.ones(len(bucketed.rows), dtype=bool)
        kept[bucketed.rows_of(aside)] = False
        values = bucketed.terms[:, 0]
        weights = np.ones(len(kept)) if bucketed.weights is None else bucketed.weights
        for bucket, rows in bucketed.spans():
            keep = kept[rows]
            self.pieces[bucket].append(
                (values[rows][keep], bucketed.y[rows][keep], weights[rows][keep])
            )

    def absorb(self, later: Self) -> None:
        self.counts += later.counts
        for pieces, more in zip(self.pieces, later.pieces, strict=True):
            pieces += more

    def release(self) -> list[tuple[Array, Floats, Floats]]:
        """Each bucket's first terms, targets and row weights."""
        buckets = []
        for pieces in self.pieces:
            pieces.append(
                (np.empty((0, len(self.task.names)), np.float32), np.empty(0), np.empty(0))
            )
            values, y, weights = map(np.concatenate, zip(*pieces, strict=True))
            buckets.append((values, y, weights))
            pieces.clear()
        return buckets
