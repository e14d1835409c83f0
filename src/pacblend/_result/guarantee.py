"""The part of a verdict that answers "how bad can it be?": what is certified, or why nothing is."""

from collections.abc import Iterator
from dataclasses import replace

from pacblend._result import phrases
from pacblend._result.result import Result
from pacblend._statements import Certificate, Gain, measure, shown
from pacblend._text import confidence, counted, nearest, percent_down, round_down
from pacblend._views.verdict import Tile

LAPSES = (
    "In short, the future must look like this table. The certificate lapses if the data drift, or "
    "if this run was picked from several tries on the same table."
)


def in_one_sentence(result: Result) -> str:
    if (certificate := result.certificate) is None:
        return _why_none(result)
    unit, what = certificate.unit, certificate.measure
    if certificate.vacuous:
        return (
            f"The certificate is vacuous: {counted(certificate.rows, unit)} cannot bound the "
            f"{what} below its largest possible value."
        )
    claim = f"{what} is at most {phrases.upper(certificate)}"
    if certificate.trimmed_estimate is not None:
        claim += f" (estimated {nearest(shown(certificate.loss, certificate.trimmed_estimate))})"
    where = phrases.covered(certificate.coverage, unit, certificate.weighted)
    if certificate.trimmed_upper is not None:
        where += " (and roughly on all)"
    assumed = f"they are drawn like these {unit}s and no model trained on these"
    if certificate.basis == "folds":
        assumed = "you ship the fold-averaged models and what follows is true"
    text = f"Certificate: with {confidence(certificate.delta)} confidence, {claim} on {where}, if"
    gain = result.gain is not None and result.gain.shown and not _unconfirmed(result)
    return f"{text} {assumed}.{' A gain over the baseline is certified too.' * gain}"


def _why_none(result: Result) -> str:
    sampling, reason = result.sampling, str(result.uncertified)
    if (
        sampling.suspected or sampling.trusted or sampling.obstacle
    ):  # the user has something to settle
        return reason
    if sampling.out_of_fold and sampling.folds and not sampling.time_ordered:
        return (
            "There is no certificate for out-of-fold rows until --trust-folds confirms how the "
            "folds were made; --details lists what it assumes."
        )
    if sampling.out_of_fold and not sampling.folds:
        return "There is no certificate for out-of-fold rows unless --fold names each row's fold."
    if sampling.time_ordered:
        return "There is no certificate for rows ordered in time; pacblend track gives one."
    return reason


def confirmed_by_the_user(result: Result) -> Iterator[str]:
    """What --trust-folds vouches for."""
    if (certificate := result.certificate) is not None and certificate.basis == "folds":
        yield f"You confirmed: {' '.join(certificate.assumptions)}"


def tiles(result: Result) -> Iterator[Tile]:
    tile = _certificate_tile(result.certificate)
    yield replace(tile, tone="unproven") if result.warnings else tile
    if result.gain is not None:
        tile = _gain_tile(result.gain)
        yield replace(tile, tone="unproven") if _unconfirmed(result) else tile


def _unconfirmed(result: Result) -> bool:
    """Whether a gain is certified on part of the rows, but not seen over all of them."""
    gain, improvement = result.gain, result.improvement
    partial = gain is not None and gain.shown and gain.coverage < 1
    seen = improvement is None or improvement.conclusion in ("better", "negligible")
    return partial and not seen


def _certificate_tile(certificate: Certificate | None) -> Tile:
    if certificate is None:
        return Tile("Certificate", "none", "nothing here is a guarantee", "unproven")
    label = f"Limit on {certificate.measure}"
    if certificate.vacuous:
        return Tile(label, "vacuous", "the bound says nothing useful", "unproven")
    where = phrases.covered(certificate.coverage, certificate.unit, certificate.weighted)
    scope = f"certified on {where}, with {confidence(certificate.delta)} confidence"
    if certificate.trimmed_upper is not None:
        scope += f"; approximate on all {certificate.unit}s"
    if certificate.trimmed_estimate is not None:
        scope += f"; estimated {nearest(shown(certificate.loss, certificate.trimmed_estimate))}"
    return Tile(label, phrases.upper(certificate), scope, "certified", "at most")


def _gain_tile(gain: Gain) -> Tile:
    label, over = "Certified gain", f"over {gain.baseline!r}"
    if not gain.shown:
        return Tile(label, "not shown", over, "unproven")
    share = "all" if gain.coverage == 1 else f"{percent_down(gain.coverage)} of"
    what = "trimmed " * (gain.coverage < 1) + measure(gain.loss)
    scope = f"in {what} {over}, on {share} new {gain.unit}s"
    return Tile(label, round_down(gain.lower), scope, "certified", "at least")


def statements(result: Result) -> Iterator[str]:
    if (certificate := result.certificate) is None:
        yield str(result.uncertified)
        return
    unit = certificate.unit
    yield f"Certificate: {certificate}"
    if not certificate.vacuous:
        where = "" if certificate.weighted else ", where the blend errs most"
        rest = f" It says nothing about the remaining {unit}s{where}." * certificate.trimmed
        yield f"That limits the average over many {unit}s, not the error on any one.{rest}"
    if result.error_certificate is not None and not result.loss.votes:
        accuracy = percent_down(1 - result.error_certificate.upper)
        yield f"With the same confidence, its accuracy on all new {unit}s is at least {accuracy}."
    if result.gain is not None:
        yield f"Certified gain: {result.gain}"
    if _unconfirmed(result):
        yield (
            f"Over all the {unit}s the estimate does not confirm that gain, so do not conclude "
            "that the blend is better."
        )
