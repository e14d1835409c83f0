"""First passes: each model's risk, the units that rank highest, and what stages are fitted on."""

from typing import NamedTuple, Self

import numpy as np

from pacblend._progressive.constant import Targets
from pacblend._progressive.job import Folded, Job, Rank
from pacblend._progressive.passes import Pass
from pacblend._progressive.plan import ASIDE, FOLDS
from pacblend._progressive.sources import Batch
from pacblend._types import Array, Floats, Ints


class Highest:
    """The ranks of the ``count`` highest units so far."""

    def __init__(self, count: int) -> None:
        self.count, self.floor = count, 0.0
        self.scores: list[Floats] = []
        self.ties: list[Array] = []
        self.held = 0

    def add(self, scores: Floats, ties: Array) -> None:
        self.scores.append(scores)
        self.ties.append(ties)
        self.held += len(scores)
        if self.held > 2 * self.count:
            self.cut()

    def merge(self, later: Self) -> None:
        for scores, ties in zip(later.scores, later.ties, strict=True):
            self.add(scores, ties)

    def cut(self) -> Rank:
        """The least rank that is among the highest; all below it are forgotten."""
        scores, ties = np.concatenate(self.scores), np.concatenate(self.ties)
        self.floor = float(np.partition(scores, -self.count)[-self.count])
        above, level = np.flatnonzero(scores > self.floor), np.flatnonzero(scores == self.floor)
        level = level[np.argsort(ties[level])[len(above) - self.count :]]
        kept = np.concatenate([level, above])
        self.scores, self.ties, self.held = [scores[kept]], [ties[kept]], self.count
        return Rank(self.floor, int(ties[level[0]]))


class Survey(Pass):
    """Each model's risk on all the units, the best constant's, and the ``aside`` highest ranks."""

    by_fold = False

    def __init__(self, job: Job, aside: int = 0) -> None:
        super().__init__(job)
        self.highest = Highest(aside)
        self.targets = Targets(job.loss)
        self.totals = np.zeros(len(job.names))

    def take(self, folded: Folded) -> None:
        self.targets.add(folded.y, folded.weights)
        if self.job.loss.quadratic and folded.weights is None:
            self.totals += np.einsum("ikj,ikj->j", folded.terms, folded.terms)
        else:
            self.totals += folded.total(self.job.loss.value(folded.terms))
        if self.highest.count:
            units = np.flatnonzero(folded.scores >= self.highest.floor)
            self.highest.add(folded.scores[units], folded.ties(units))

    def absorb(self, later: Self) -> None:
        self.targets.merge(later.targets)
        self.totals += later.totals
        self.highest.merge(later.highest)

    def risks(self) -> Floats:
        return self.totals / self.units

    def cut(self) -> Rank | None:
        return self.highest.cut() if self.highest.count else None


def weighted_terms(folded: Folded, columns: Ints | None = None) -> Floats:
    """Terms whose Gram matrix counts each unit once."""
    terms = folded.terms if columns is None else folded.terms[:, :, columns]
    return terms if folded.weights is None else terms * np.sqrt(folded.weights)[:, None, None]


def gram(terms: Floats) -> Floats:
    flat = terms.reshape(-1, terms.shape[2])
    return flat.T @ flat


class Grams(Pass):
    """Each fold's Gram matrix and size. Units that rank at ``cut`` or above go to `ASIDE`."""

    def __init__(self, job: Job, cut: Rank | None = None, columns: Ints | None = None) -> None:
        super().__init__(job)
        self.given, self.columns = cut, columns
        width = len(job.names if columns is None else columns)
        self.grams, self.counts = np.zeros((FOLDS + 1, width, width)), np.zeros(FOLDS)

    def take(self, folded: Folded) -> None:
        terms, aside = weighted_terms(folded, self.columns), folded.from_rank(self.given)
        if len(aside):
            self.grams[ASIDE] += gram(terms[folded.rows_of(aside)])
        self._accumulate(folded, terms, aside)

    def _accumulate(self, folded: Folded, terms: Floats, aside: Ints) -> None:
        terms[folded.rows_of(aside)] = 0
        self.counts += folded.counts_without(aside)
        for fold, rows in folded.spans():
            self.grams[fold] += gram(terms[rows])

    def absorb(self, later: Self) -> None:
        self.grams += later.grams
        self.counts += later.counts

    def complete(self) -> Floats:
        """The Gram matrices, once every row has been seen."""
        return self.grams


class _Held(NamedTuple):
    rank: Rank
    fold: int
    terms: Floats


class GramSurvey(Grams):
    """`Survey` and `Grams` in one pass, for when at most one unit is set aside.

    The highest unit so far is held back, and joins its fold once another outranks it. Subtracting
    it afterwards instead would let one wild row cancel the digits of all the others.
    """

    def __init__(self, job: Job, aside: int) -> None:
        super().__init__(job)
        self.aside, self.targets = aside, Targets(job.loss)
        self.held: _Held | None = None

    def take(self, folded: Folded) -> None:
        self.targets.add(folded.y, folded.weights)
        terms, top = weighted_terms(folded), np.empty(0, dtype=np.intp)
        if self.aside:
            level = np.flatnonzero(folded.scores == folded.scores.max())
            ties = folded.ties(level)
            top = level[[ties.argmax()]]
            rank = Rank(float(folded.scores[top[0]]), int(ties.max()))
            self._hold(_Held(rank, int(folded.folds[top[0]]), terms[folded.rows_of(top)]))
        self._accumulate(folded, terms, top)

    def _hold(self, rival: _Held) -> None:
        if self.held is None:
            self.held = rival
            return
        lower, self.held = sorted((self.held, rival), key=lambda held: held.rank)
        self.grams[lower.fold] += gram(lower.terms)
        self.counts[lower.fold] += 1

    def absorb(self, later: Self) -> None:
        super().absorb(later)
        self.targets.merge(later.targets)
        if later.held is not None:
            self._hold(later.held)

    def complete(self) -> Floats:
        if self.held is not None:
            self.grams[ASIDE] = gram(self.held.terms)
        return self.grams

    def risks(self) -> Floats:
        return np.einsum("fjj->j", self.complete()) / self.units

    def cut(self) -> Rank | None:
        return None if self.held is None else self.held.rank


class Rows(Pass):
    """Each fold's rows themselves, for stages that no Gram matrix serves. This does not stream."""

    def __init__(self, job: Job, cut: Rank | None, raw: bool) -> None:
        super().__init__(job)
        self.given, self.raw = cut, raw
        self.counts = np.zeros(FOLDS)
        self.pieces: list[list[tuple[Array, Floats, Floats]]] = [[] for _ in range(FOLDS)]

    def take(self, folded: Folded) -> None:
        aside = folded.from_rank(self.given)
        self.counts += folded.counts_without(aside)
        kept = np.ones(len(folded.rows), dtype=bool)
        kept[folded.rows_of(aside)] = False
        values = folded.terms[:, 0]
        if self.raw:
            values = self.job.loss.prepare(np.asarray(folded.batch.predictions)[folded.rows])
        weights = np.ones(len(kept)) if folded.weights is None else folded.weights
        for fold, rows in folded.spans():
            keep = kept[rows]
            self.pieces[fold].append(
                (values[rows][keep], folded.y[rows][keep], weights[rows][keep])
            )

    def absorb(self, later: Self) -> None:
        self.counts += later.counts
        for own, more in zip(self.pieces, later.pieces, strict=True):
            own += more

    def release(self) -> list[tuple[Array, Floats, Floats]]:
        """Each fold's prepared predictions (if ``raw``) or terms, targets and row weights."""
        folds = []
        for pieces in self.pieces:
            pieces.append(
                (np.empty((0, len(self.job.names)), np.float32), np.empty(0), np.empty(0))
            )
            values, y, weights = map(np.concatenate, zip(*pieces, strict=True))
            folds.append((values, y, weights))
            pieces.clear()
        return folds


class Count:
    """How many units there are."""

    units = 0

    def batch_rows(self, width: int) -> int:
        return 2**62

    def add(self, batch: Batch) -> None:
        self.units += batch.units

    def merge(self, later: Self) -> Self:
        self.units += later.units
        return self
