"""The verdict on a robust regression."""

from typing import Protocol

from pacblend._statements import Theorem
from pacblend._text import counted, nearest
from pacblend._types import Floats, Ints
from pacblend._views.verdict import Listing, Tile, Verdict

MOST_TERMS = 12


class RobustFit(Protocol):
    """What the verdict reads from a fitted `RobustLinearRegression`."""

    fit_intercept: bool
    penalty: float
    coef_: Floats
    intercept_: float
    least_squares_coef_: Floats
    least_squares_intercept_: float
    row_weights_: Floats
    downweighted_: Ints
    n_features_in_: int
    rank_: int
    theorem_: Theorem


def regression_verdict(model: RobustFit, target: str | None = None) -> Verdict:
    rows, low, terms = len(model.row_weights_), len(model.downweighted_), coefficients(model)
    plain, dropped = terms[0][2], int((model.row_weights_ == 0).sum())
    of = "" if target is None else f" of {target!r}"
    effect = (
        f"It differs from {plain} by weighing down {counted(low, 'row')} that would have pulled "
        "the fit too far."
        if low
        else f"No row was weighed down, so it is the same as {plain}."
    )
    notes, more = [str(model.theorem_)], len(terms) - 1 - MOST_TERMS
    if model.rank_ < len(terms) - 1 and not model.penalty:
        notes.append(
            f"Only {model.rank_:,} of the {len(terms) - 1:,} terms are independent, so other "
            "coefficients would fit equally well."
        )
    remarks = ["Predict with the saved model: the numbers here are rounded."]
    if more > 0:
        remarks.insert(0, f"And {more:,} more.")
    return Verdict(
        headline=f"Ship the robust fit on {counted(model.n_features_in_, 'feature')}",
        context=f"A linear regression{of}, from {counted(rows, 'row')}.",
        tiles=[
            Tile("Certified error", "none", "nothing here is a guarantee", "unproven"),
            Tile("Rows weighed down", f"{low:,}", f"of {rows:,}, with {dropped:,} dropped whole"),
        ],
        statements=[
            effect,
            "There is no certificate, because this method's theory gives only a rate. It guards "
            "against heavy tails and a few gross rows, not against many wrong ones.",
        ],
        recipe=Listing("What to ship", terms[: 1 + MOST_TERMS], remarks),
        assumptions=model.theorem_.assumptions,
        notes=notes,
    )


def coefficients(model: RobustFit) -> list[list[str]]:
    """Each term under this fit and under least squares, with the header first."""
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)])
    terms = list(zip(names, model.coef_, model.least_squares_coef_, strict=True))
    if model.fit_intercept:
        terms.insert(0, ("(intercept)", model.intercept_, model.least_squares_intercept_))
    header = ["feature", "robust", "ridge" if model.penalty else "least squares"]
    return [
        header,
        *([name, nearest(robust, 5), nearest(plain, 5)] for name, robust, plain in terms),
    ]
