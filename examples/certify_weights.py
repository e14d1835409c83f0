"""Certify weights that another tool chose: here, SciPy's non-negative least squares."""

from pathlib import Path

import pandas as pd
from scipy.optimize import nnls

from pacblend import certify

table = pd.read_csv(Path(__file__).with_name("diamonds.csv"), index_col="id")
predictions, price = table.drop(columns="price"), table["price"]
used, fresh = slice(1500), slice(1500, None)

weights = pd.Series(nnls(predictions[used], price[used])[0], index=predictions.columns)

# On fresh rows, any weights can be certified as they are.
print(certify(predictions[fresh], price[fresh], weights, fresh=True, coverage=0.99).certificate)

# On the rows that chose them, they must sum to 1, and the bound pays for the choice.
print(certify(predictions[used], price[used], weights / weights.sum(), coverage=0.99).certificate)
