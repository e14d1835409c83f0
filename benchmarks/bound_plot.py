"""Draw the comparison of bounds in docs/guide/bounds.md."""

from common import HERE
from matplotlib.figure import Figure

from pacblend._report.bound_curves import plot_bounds
from pacblend.bounds import side_by_side


def main():
    survey = side_by_side(risk=0.1, kl=5, n=1000)
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_bounds(survey, left, against="n")
    plot_bounds(survey, right, against="risk").get_legend().remove()
    figure.savefig(HERE.parent / "docs" / "img" / "bounds.png", dpi=80)


if __name__ == "__main__":
    main()
