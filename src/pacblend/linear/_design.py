"""A design matrix factored once, so that fits are products with an orthonormal basis."""

import math

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dpstrf

from pacblend._types import Floats, Ints

EPS = float(np.finfo(float).eps)
_BLOCK = 1024  # rows; a block stays in the cache between two operations on it
_LEAST_EIGENVALUE = 1e-5  # of a correlation matrix whose Cholesky factor is accurate enough


class Design:
    """The least-squares problem ‖y − Xθ − θ₀‖² + ``ridge``·‖θ‖², for any y.

    Columns are centred and scaled before they are factored, so the accuracy and the rank do not
    depend on their units. A ridge is d further rows with target 0. A solution is a vector of the
    d coefficients and then the intercept.

    Attributes
    ----------
    basis : ndarray of shape (n + penalty rows, rank)
        Orthonormal columns that span the fits. With an intercept, the last is constant.
    leverages : ndarray of shape (n,)
        The diagonal of the hat matrix.
    collinear : bool
        Whether some columns are mixes of others. The solution returned then has the least norm,
        measured in standardised columns if ``standardised`` and in the given units otherwise.
    """

    def __init__(
        self, X: Floats, intercept: bool = False, ridge: float = 0.0, standardised: bool = False
    ) -> None:
        n, d = X.shape
        self.rows, self.intercept, self.collinear = n, intercept, False
        self._centre = np.full(n, 1 / n) @ X if intercept else np.zeros(d)
        self._row_space: Floats | None = None
        self._original: Floats | None = None  # kept if solutions are to be polished
        if not (n > max(_BLOCK, 2 * d) and self._factor_gram(X, ridge, standardised)):
            self._factor_columns(X, ridge, standardised)
        if intercept:
            self.basis[:n, -1] = 1 / math.sqrt(n)
            self.leverages += 1 / n

    def _factor_gram(self, X: Floats, ridge: float, standardised: bool) -> bool:
        """Cholesky: several times faster than QR, and used only where it is as accurate.

        That is where each column is far from the span of the others, or in it up to rounding. The
        second kind needs ``standardised``, as other units could magnify the error of its mix.
        """
        n, d = X.shape
        blocks = [slice(start, min(start + _BLOCK, n)) for start in range(0, n, _BLOCK)]
        gram = ridge * np.eye(d)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in blocks:
                centred = X[block] - self._centre
                gram += centred.T @ centred
        units = np.sqrt(np.diag(gram))
        varies = (units > 1e-140 + 1e-6 * math.sqrt(n) * abs(self._centre)) & (units < 1e140)
        constants = X[0, ~varies] if self.intercept else 0.0
        if not varies.any() or (X[:, ~varies] != constants).any():
            return False
        used = np.flatnonzero(varies)
        gram = gram[np.ix_(used, used)] / np.outer(units[used], units[used])
        factor, pivots, rank, _ = dpstrf(gram, tol=_LEAST_EIGENVALUE)
        order, factor = pivots - 1, np.triu(factor[:rank])
        if np.linalg.eigvalsh(gram[np.ix_(order[:rank], order[:rank])])[0] < _LEAST_EIGENVALUE:
            return False
        used, dependent = used[order], len(used) - rank
        if dependent and (ridge or not standardised):
            return False
        inverse = solve_triangular(factor[:, :rank], np.eye(rank))
        mixes = inverse @ factor[:, rank:]
        whiten, nulls = np.zeros((d, rank + self.intercept)), np.zeros((d, dependent))
        whiten[used[:rank], :rank] = inverse / units[used[:rank], None]
        nulls[used] = np.vstack([-mixes, np.eye(dependent)]) / units[used, None]
        self.basis = np.empty((n + (d if ridge else 0), whiten.shape[1]))
        self.leverages, leftovers = np.empty(n), np.zeros(dependent)
        for block in blocks:
            centred = X[block] - self._centre
            rows = np.matmul(centred, whiten, out=self.basis[block])
            self.leverages[block] = np.vecdot(rows, rows)
            leftovers += ((centred @ nulls) ** 2).sum(axis=0)
        if (leftovers > _tolerance(X) ** 2).any():
            return False
        if ridge:
            self.basis[n:] = math.sqrt(ridge) * whiten
        self._triangle, self._units, self._used = factor[:, :rank], units[used], used
        if dependent:
            self._share(mixes, units[used])
        return True

    def _factor_columns(self, X: Floats, ridge: float, standardised: bool) -> None:
        """Householder QR with pivoting, which also finds the rank."""
        columns, magnitudes = X - self._centre, column_norms(X)
        if self.intercept:  # a second pass removes the first's rounding
            means = columns.mean(axis=0)
            columns -= means
            self._centre += means
        if ridge:
            if X.shape[1] > self.rows:  # the solution lies in the span of the rows
                self._row_space = _graded_qr(columns.T)[0]
                columns = columns @ self._row_space
            columns = np.vstack([columns, math.sqrt(ridge) * np.eye(columns.shape[1])])
            magnitudes = column_norms(columns)
        # A column is known only up to a rounding error of its size before centring.
        spreads, tolerance = column_norms(columns), _tolerance(columns)
        varying = np.flatnonzero(spreads > tolerance * magnitudes)
        scaled = columns[:, varying] / magnitudes[varying]
        q, r, order = qr(scaled, mode="economic", pivoting=True, overwrite_a=True)
        rank = int(np.count_nonzero(np.abs(np.diag(r)) > tolerance))
        self.basis = np.zeros((len(q), rank + self.intercept))
        self.basis[:, :rank] = q[:, :rank]
        self.leverages = np.vecdot(self.basis, self.basis)[: self.rows]
        self._used = varying[order]
        self._triangle, self._units = r[:rank, :rank], magnitudes[self._used]
        if rank == len(varying):
            self._original = None if ridge else X
        else:
            # Each dependent column as a mix of the others. Rounding errors are cleared, as a
            # change of units could magnify them.
            mixes = solve_triangular(self._triangle, r[:rank, rank:])
            mixes[np.abs(mixes * np.diag(self._triangle)[:, None]) < tolerance] = 0.0
            self._share(mixes, spreads[self._used] if standardised else np.ones(len(order)))

    def _share(self, mixes: Floats, metric: Floats) -> None:
        """Prepare for solutions whose product with ``metric`` has the least norm."""
        equations = np.hstack([np.eye(len(mixes)), mixes]) * (self._units / metric)
        self._metric, self._least_norm, self.collinear = metric, _graded_qr(equations.T), True

    def solution(self, coordinates: Floats) -> Floats:
        """The coefficients and intercept of the fit ``basis @ coordinates``."""
        rank = len(self._triangle)
        coef = np.zeros(len(self._centre) if self._row_space is None else self.rows)
        scaled = solve_triangular(self._triangle, coordinates[:rank], check_finite=False)
        if self.collinear:
            q, r, order = self._least_norm
            coef[self._used] = q @ solve_triangular(r, scaled[order], "T") / self._metric
        else:
            coef[self._used] = scaled / self._units
        if self._row_space is not None:
            coef = self._row_space @ coef
        level = coordinates[rank] / math.sqrt(self.rows) if self.intercept else 0.0
        return np.append(coef, level - self._centre @ coef)

    def fit(self, y: Floats) -> tuple[Floats, Floats]:
        """The solution, and the residuals on all rows, those of the penalty included."""
        level = float(np.median(y)) if self.intercept else 0.0
        residuals = np.append(y - level, np.zeros(len(self.basis) - self.rows))
        coordinates = np.zeros(self.basis.shape[1])
        for _ in range(2):  # a second pass removes what rounding left in the span of a close fit
            size, step = np.abs(residuals).max(), residuals @ self.basis
            residuals -= self.basis @ step
            coordinates += step
            if np.abs(residuals).max() > 1e-3 * size:
                break
        solution = self.solution(coordinates)
        solution[-1] += level
        if self._original is not None:
            solution += self._correction(self._original, y, solution)
        return solution, residuals

    def _correction(self, X: Floats, y: Floats, solution: Floats) -> Floats:
        """A Newton step in extended precision, for the digits that QR loses to large residuals."""
        precise = solution.astype(np.longdouble)
        residuals = y - X @ precise[:-1] - precise[-1]
        total = residuals.sum()
        gradient = (residuals @ X - total * self._centre)[self._used] / self._units
        step = solve_triangular(self._triangle, gradient.astype(float), "T", check_finite=False)
        return self.solution(np.append(step, float(total) / math.sqrt(self.rows)))


def column_norms(columns: Floats) -> Floats:
    """Euclidean norms, also where their squares would overflow or underflow."""
    with np.errstate(over="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    extreme = ~((norms > 1e-140) & (norms < 1e140))
    norms[extreme] = np.hypot.reduce(columns[:, extreme], axis=0, initial=0.0)
    return norms


def _tolerance(columns: Floats) -> float:
    """A column of norm 1 that is this near the span of the others is in it."""
    return 8 * EPS * math.sqrt(columns.size)


def _graded_qr(matrix: Floats) -> tuple[Floats, Floats, Ints]:
    """Pivoted QR with the largest rows first, which keeps rows of every size accurate."""
    rows = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    q, r, order = qr(matrix[rows], mode="economic", pivoting=True)
    return q[np.argsort(rows)], r, order
