"""Aggregation rules."""

from dataclasses import asdict
from difflib import get_close_matches
from typing import Any

from pacblend._errors import InputError
from pacblend.rules._base import Learner, Problem, Rule, RuleFit, SequentialRule
from pacblend.rules._best import Best
from pacblend.rules._uniform import Uniform

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for rule in (
        Best,
        Uniform,
    )
}

__all__ = ["RULES", "Best", "Learner", "Problem", "Rule", "RuleFit", "SequentialRule", "Uniform"]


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
    return {"name": rule.name} | asdict(rule)


def from_document(document: dict[str, Any]) -> Rule:
    parameters = dict(document)
    return RULES[parameters.pop("name")](**parameters)
