"""Aggregation rules.

Pass a rule's name as an estimator's ``method``, or an instance to set its parameters. The plain
functions run the same code on arrays, with targets in [−B, B] and the rows in their given order.
"""

from dataclasses import asdict
from difflib import get_close_matches
from typing import Any

from pacblend._errors import InputError
from pacblend.linear import Box, L1Ball, L2Ball, Simplex
from pacblend.rules._base import Learner, Problem, Rule, RuleFit, SequentialRule
from pacblend.rules._best import Best
from pacblend.rules._convex import Convex, convex_erm
from pacblend.rules._exponentiated_gradient import ExponentiatedGradient, exponentiated_gradient
from pacblend.rules._gibbs import Gibbs
from pacblend.rules._greedy import Greedy
from pacblend.rules._grid_mixture import GridMixture, grid_progressive_mixture
from pacblend.rules._indirect_mixture import IndirectMixture, progressive_indirect_mixture
from pacblend.rules._lasso import Lasso
from pacblend.rules._linear import Linear
from pacblend.rules._mirror_descent import MirrorDescent, mirror_descent
from pacblend.rules._mixture import Mixture, progressive_mixture
from pacblend.rules._pac_bayes_convex import PacBayesConvex, product_space_aggregate
from pacblend.rules._preselect import Preselect, preselect_then_convex_erm
from pacblend.rules._q import QAggregation, q_aggregation
from pacblend.rules._sparse import Sparse, sparse_split
from pacblend.rules._star import Star, empirical_star
from pacblend.rules._uniform import Uniform

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for rule in (
        Gibbs,
        Mixture,
        IndirectMixture,
        Star,
        Preselect,
        QAggregation,
        Convex,
        GridMixture,
        ExponentiatedGradient,
        MirrorDescent,
        PacBayesConvex,
        Linear,
        Sparse,
        Lasso,
        Best,
        Uniform,
        Greedy,
    )
}
_REGIONS = {region.__name__: region for region in (Box, L1Ball, L2Ball, Simplex)}

__all__ = [
    "RULES",
    "Best",
    "Convex",
    "ExponentiatedGradient",
    "Gibbs",
    "Greedy",
    "GridMixture",
    "IndirectMixture",
    "Lasso",
    "Learner",
    "Linear",
    "MirrorDescent",
    "Mixture",
    "PacBayesConvex",
    "Preselect",
    "Problem",
    "QAggregation",
    "Rule",
    "RuleFit",
    "SequentialRule",
    "Sparse",
    "Star",
    "Uniform",
    "convex_erm",
    "empirical_star",
    "exponentiated_gradient",
    "grid_progressive_mixture",
    "mirror_descent",
    "preselect_then_convex_erm",
    "product_space_aggregate",
    "progressive_indirect_mixture",
    "progressive_mixture",
    "q_aggregation",
    "sparse_split",
]


def resolve(method: str | Rule) -> Rule:
    """The rule of that name with its default parameters, or the rule itself."""
    if isinstance(method, Rule):
        return method
    if isinstance(method, str) and method in RULES:
        return RULES[method]()
    names = ["progressive", "signed", *RULES]
    near = get_close_matches(str(method).lower(), names, 1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise InputError(f"There is no method {method!r}.{hint} The methods are {', '.join(names)}.")


def to_document(rule: Rule) -> dict[str, Any]:
    """A rule's name and parameters, for the saved format."""
    if RULES.get(rule.name) is not type(rule):
        raise InputError(
            f"{type(rule).__name__} is not in pacblend.rules.RULES: it cannot be saved."
        )
    document: dict[str, Any] = {"name": rule.name} | asdict(rule)
    if isinstance(rule, Linear):
        document["region"]["name"] = type(rule.region).__name__
    return document


def from_document(document: dict[str, Any]) -> Rule:
    parameters = dict(document)
    if region := dict(parameters.get("region", {})):
        parameters["region"] = _REGIONS[region.pop("name")](**region)
    return RULES[parameters.pop("name")](**parameters)
