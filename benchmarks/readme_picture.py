"""Draw docs/img/readme.png from the example table."""

import matplotlib.style
import pandas as pd
from common import HERE
from matplotlib.figure import Figure

from pacblend import BlendRegressor, plots
from pacblend._views.images import STYLE

table = pd.read_csv(HERE.parent / "examples" / "diamonds.csv", index_col="id")
blend = BlendRegressor().fit(table.drop(columns="price"), table["price"])

with matplotlib.style.context(STYLE):
    figure = Figure(figsize=(10.4, 4.2), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.14, h_pad=0.12, wspace=0.03)
    left, right = figure.subplots(1, 2, width_ratios=[4, 5])
    title = {"loc": "left", "pad": 62, "size": 13, "weight": "bold"}
    plots.plot_weights(blend, left).set_title("What to ship", **title)
    plots.plot_errors(blend, right).set_title("How bad it can be", **title)
    for ax in left, right:
        ax.get_legend().set(loc="upper left", bbox_to_anchor=(-0.02, 1.3))
    figure.savefig(HERE.parent / "docs" / "img" / "readme.png", dpi=140)
