"""What a user should be told about a fit: signs of a mistake, and what would tighten the bound."""

import math
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from pacblend._certify.certifier import Findings
from pacblend._certify.diagnostics import WILD_FACTOR, Diagnostics
from pacblend._losses import Loss
from pacblend._statements import Certificate, shown, shown_measure
from pacblend._text import listed, nearest, printable

_STRAY = 1.5  # times the risk of a constant
_AHEAD = 1 / 3  # of the next model's risk; on real tables the leader has over 0.75 of it
_SOUND = 0.9  # of the risk of a constant
_FEWEST_FOR_A_LEAD = 50
_LOOSE = 2.0  # a bound this many times the estimate comes with advice


def cautions(
    found: Findings, names: Sequence[str], loss: Loss, far: Sequence[str] = ()
) -> Iterator[str]:
    """Signs that the table is not what the user thinks it is. ``far`` is as reading it showed."""
    facts = found.diagnostics
    if facts is None or facts.units < 2:
        return
    if strays := _strays(facts, names, far):
        one = len(strays) == 1
        it, look = (
            ("it", "does not look like a model") if one else ("them", "do not look like models")
        )
        yield (
            f"{listed(strays)} {look}: "
            "far from the target on most rows, and worse than a constant. A key, a date or a "
            f"weight among the models wrecks the bound, so leave {it} out: --ignore "
            f"{printable(shlex.join(strays[:6]))} (in Python, drop {it} from X). For a real model, "
            "check the units."
        )
    if facts.perfect:
        yield (
            f"{listed(names[j] for j in facts.perfect)} equals the target on every row. If it is a "
            "copy of the target, or was trained on these rows, the result says nothing about new "
            "data: leave it out."
        )
    if min(facts.risks) >= facts.constant_risk and not facts.perfect:
        yield (
            f"No model beats a constant: the best {loss.measure} is {nearest(min(facts.risks))}, "
            f"against {nearest(facts.constant_risk)}. "
            f"{loss.suspect}, and that the rows line up with the target."
        )


def _strays(facts: Diagnostics, names: Sequence[str], far: Sequence[str]) -> list[str]:
    """Of the columns that a sample shows to be far off, those that the whole table does too."""
    suspects, limit = set(far), _STRAY * facts.constant_risk
    found = [
        n for n, risk in zip(names, facts.risks, strict=True) if n in suspects and risk > limit
    ]
    return found if len(found) < len(names) else []  # if all are off, so is the target


def advice(
    found: Findings, names: Sequence[str], loss: Loss, far: Sequence[str] = ()
) -> Iterator[str]:
    certificate, facts = found.certificate, found.diagnostics
    if found.uncertified:
        yield found.uncertified
    if certificate is not None:
        yield from _on_the_bound(certificate, found, loss)
    if facts is None:
        return
    strays = _strays(facts, names, far)
    wild = [names[j] for j in facts.wild if names[j] not in strays]
    if wild and certificate is not None and certificate.basis != "fresh":
        remedy = "Ask for" if loss.positive else "Declare the target's range or ask for"
        yield (
            f"{listed(wild)} inflates the bound: its largest loss is over "
            f"{WILD_FACTOR} times any other model's, and sets the scale even at weight 0. {remedy} "
            "a lower coverage, or leave it out when you fit on new rows. Leaving it out because of "
            "these rows is a choice that a bound on them does not pay for."
        )
    for models in facts.copies[:5]:
        yield f"{listed(names[j] for j in models)} are exact copies of each other; one is enough."
    if len(facts.copies) > 5:
        yield f"{len(facts.copies) - 5:,} more sets of models are exact copies."


def dependence(found: Findings) -> Iterator[str]:
    certificate, facts = found.certificate, found.diagnostics
    if certificate is None or facts is None:
        return
    if facts.serial_correlation > max(0.15, 5 / math.sqrt(facts.sampled / 2)):
        yield (
            f"Neighbouring {certificate.unit}s have similar errors (rank correlation "
            f"{facts.serial_correlation:.2f}). If the table is only sorted, that does no harm. If "
            "they are ordered in time, or share a customer or the like, they are not independent "
            "and the certificate does not hold: use --time-ordered or --group (time_ordered=, "
            "groups=)."
        )


def far_ahead(found: Findings, names: Sequence[str], loss: Loss) -> Iterator[str]:
    """Models of one problem share its noise, so one that is far ahead has probably seen the rows.

    So may a few, as two forests do. They must then be well outnumbered.
    """
    facts = found.diagnostics
    if facts is None or facts.units < _FEWEST_FOR_A_LEAD or facts.perfect or len(names) < 2:
        return
    order = np.argsort(facts.risks, kind="stable")
    risks = np.array(facts.risks)[order] - loss.least
    limit = _AHEAD ** (2 if len(names) == 2 else 1)
    limit = math.sqrt(limit) if loss.kinked else limit  # such a loss is not squared
    for count in range(1, max(1, len(names) // 3) + 1):
        # Beside models that do no better than a constant, any sound one is far ahead.
        if risks[count - 1] < limit * risks[count] and risks[count] < _SOUND * facts.constant_risk:
            leaders, behind = sorted(order[:count].tolist()), order[count]
            ours, theirs = (shown(loss.name, facts.risks[j]) for j in (order[count - 1], behind))
            verb, it = ("is", "It has") if count == 1 else ("are", "They have")
            yield (
                f"{listed(names[j] for j in leaders)} {verb} implausibly far ahead of the other "
                f"models: {shown_measure(loss.name)} {nearest(ours)}, against {nearest(theirs)} at "
                f"best. {it} probably seen these rows in training, and if so nothing here holds "
                "for new rows."
            )
            return


def _on_the_bound(certificate: Certificate, found: Findings, loss: Loss) -> Iterator[str]:
    estimate = certificate.trimmed_estimate if certificate.trimmed else found.estimate
    if certificate.vacuous:
        start = "The bound is vacuous: it is only the largest possible loss."
    elif estimate and certificate.upper > _LOOSE * estimate:
        ratio = nearest(certificate.upper / estimate, 2)
        what = "trimmed " * certificate.trimmed + loss.measure
        start = f"The bound is {ratio} times the estimated {what}."
    else:
        return
    if loss.votes and not certificate.vacuous:
        yield f"{start} On fresh rows, `certify --fresh` bounds a vote's error far more tightly."
        return
    remedies = [f"more {certificate.unit}s"]
    if certificate.basis == "same-rows":
        remedies.append("the progressive blend")
    if not loss.classifies:
        if certificate.coverage > 0.995:
            remedies.append(
                "a coverage of 0.99 (--coverage), which bounds the trimmed mean instead"
            )
        if certificate.coverage == 1:
            remedies.append("a narrower range, if one is sure to hold")
        if loss.lighter:
            remedies.append(f"the {loss.lighter} loss, if the target has heavy tails")
    yield (
        f"{start} What would help: {'; '.join(remedies)}. Settle such choices before the run that "
        "you rely on."
    )
