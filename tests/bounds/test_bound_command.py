"""pacblend bound, and its plot."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure

from pacblend import bounds
from pacblend._report.bound_curves import plot_bounds

FIGURES = ("bound", "--risk", 0.1, "--kl", 5, "--n", 1000)
EXTRAS = [
    "--variance",
    ".02",
    "--sample-variance",
    ".01",
    "--second-moment",
    ".1",
    "--kl-local",
    "1",
    "--beta",
    "50",
]


def test_the_table_rounds_outwards_and_warns_against_picking(cli):
    status, out, _ = cli(*FIGURES)
    assert status == 0
    assert ["seeger", "0.05972", "0.1532"] in [line.split() for line in out.splitlines()]
    assert "Picking the least of them afterwards is not valid" in out
    assert "at most 0.1502 (catoni_2007" in out


def test_json_matches_the_library(cli):
    document = json.loads(cli(*FIGURES, "--delta", 0.01, "--json")[1])
    for name, entry in document["bounds"].items():
        assert entry["upper"] == getattr(bounds, name)(0.1, 5, 1000, 0.01).upper
    assert document["least"]["upper"] == bounds.catoni_2007(0.1, 5, 1000, 0.005).upper


def test_each_option_adds_a_rival(cli):
    document = json.loads(cli(*FIGURES, *EXTRAS, "--draws", 1000, "--json")[1])
    assert (len(document["bounds"]), len(document["least"]["shared_among"])) == (12, 6)


def test_ranges(cli):
    shifted = json.loads(cli(*FIGURES, "--range", -1, 1, "--json")[1])
    assert shifted["bounds"]["seeger"]["upper"] == pytest.approx(
        2 * bounds.seeger(0.55, 5, 1000).upper - 1
    )
    unbounded = json.loads(cli(*FIGURES, "--range", 0, "inf", "--second-moment", 4, "--json")[1])
    assert list(unbounded["bounds"]) == ["zhang_second_moment"]


def test_an_infinite_divergence_is_vacuous(cli):
    arguments = ("bound", "--risk", 0, "--kl", "inf", "--n", 1)
    assert "The least valid bound is vacuous" in cli(*arguments)[1]
    assert json.loads(cli(*arguments, "--json")[1])["least"]["upper"] == 1
    assert "nothing to plot" in cli(*arguments, "--plot", "bounds.png")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--delta", 5), "delta must be"),
        (("--range", 1, 2), "between 1 and 2"),
        (("--range", 0, "inf"), "second moment"),
        (("--range", -1, 1, "--second-moment", 1), "at least 0"),
        (("--beta", 3), "both the local KL"),
        (("--against", "risk"), "add --plot"),
        (("--plot", "bounds.txt"), ".png"),
    ],
)
def test_mistakes_exit_with_one_message(cli, arguments, message):
    status, out, err = cli(*FIGURES, *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_a_plot_leaves_the_json_alone(cli, tmp_path):
    path = tmp_path / "bounds.png"
    out = cli(*FIGURES, *EXTRAS, "--plot", path, "--against", "risk", "--json")[1]
    assert json.loads(out)["n"] == 1000
    assert path.read_bytes().startswith(b"\x89PNG")


def test_the_curves_are_the_bounds():
    ax = plot_bounds(bounds.side_by_side(0.1, 5, 1000), Figure().subplots())
    sizes, gaps = next(line for line in ax.lines if line.get_label() == "seeger").get_data()
    assert (sizes[0], sizes[-1]) == (10, 100_000)
    np.testing.assert_allclose(gaps, bounds.seeger(0.1, 5, sizes).upper - 0.1)
