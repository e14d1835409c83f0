import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def draw():
    """Make a frame of predictions whose errors are partly shared, and its targets in [0, 1]."""

    def table(rows=400, names=("alpha", "beta", "gamma"), seed=0):
        rng = np.random.default_rng(seed)
        y, noise = rng.uniform(size=rows), np.linspace(0.05, 0.15, len(names))
        errors = rng.normal(0, 0.05, (rows, 1)) + rng.normal(0, noise, (rows, len(names)))
        return pd.DataFrame((y[:, None] + errors).clip(0, 1), columns=list(names)), y

    return table


@pytest.fixture(scope="session")
def awkward_names():
    return [
        "<script>alert(1)</script>",
        "</style><img src=x>",
        "$x^$",
        "_private",
        "{{ 7 * 7 }}",
        "梯度提升树模型第一版本的预测结果",
        "نموذج الغابة",
        "bell\x07",
        "W" * 300,
    ]
