"""The page of an online blend."""

from collections.abc import Iterator
from functools import partial

from pacblend._online.listings import standings, weights_listing
from pacblend._online.record import Record
from pacblend._online.state import OnlineState
from pacblend._report.online_plots import (
    certified_rounds,
    draw_gain_by_series,
    plot_cumulative_loss,
    plot_gain_over_time,
    plot_weights_over_time,
)
from pacblend._views.verdict import Page, Picture, Verdict

_FEWEST_SERIES = 8  # for a histogram


def online_page(state: OnlineState, record: Record, verdict: Verdict) -> Page:
    whole = weights_listing(record)
    listings = [whole, standings(record)] if whole != verdict.recipe else []
    return Page(verdict, list(_pictures(state, record)), listings)


def _pictures(state: OnlineState, record: Record) -> Iterator[Picture]:
    if record.informed and record.spread is not None and record.spread.series >= _FEWEST_SERIES:
        yield Picture(
            "The gain, series by series",
            f"The error of {record.improvement.rival!r} minus the blend's, as a share of the "
            "larger. The blend wins on the series to the right of zero.",
            partial(draw_gain_by_series, record),
            3.0,
        )
    if state.points.rounds > 1:
        yield Picture(
            "Weights over time",
            "Each model's share of the blend before corrections, averaged over a round's rows.",
            partial(plot_weights_over_time, state),
            3.6,
        )
    if record.ledger.rounds > 1:
        yield Picture(
            "Cumulative loss against each rival",
            "Each rival's loss so far minus the blend's, as a share of the blend's whole loss. The "
            "blend is ahead where a line is above zero, and gains where it climbs.",
            partial(plot_cumulative_loss, state),
            3.8,
        )
    if record.can_certify and len(certified_rounds(state)) > 1:
        yield Picture(
            "The certificate as rounds go by",
            f"The gain over {record.gain.rival} in an average round up to each time. The bound "
            "holds at all times at once, so it may be read every day.",
            partial(plot_gain_over_time, state),
            3.2,
        )
